// The routes that add jobs.
#include <memory>

#include "api/access.h"
#include "api/receipt.h"
#include "job/codec.h"
#include "text/utf8.h"

namespace fairfeed::api {
namespace {

using namespace std::chrono_literals;

// Delays the reply until the job `last` is visible, or until the database fails.
Result once_admitted(const Call& call, JobId last, Reply reply) {
  const std::map<JobId, job::State> states = call.service.lookup().states({&last, 1});
  if (states.empty() || states.at(last) != job::State::staged || !call.service.health().failure().empty())
    return reply;
  return Step{[=](Call& later) { return once_admitted(later, last, reply); }, 10ms, reply};
}

// A job that submits others gives its own user here. For a caller who may not choose, it has no effect.
std::string default_user_of(Call& call) {
  const std::string given = in_query(call, "default_user");
  if (given.empty()) return "";
  const Json query = parse_request({.query = {{"default_user", given}}});
  const std::string user{text::trimmed(Fields{query, {"default_user"}}.text("default_user"))};
  return call.caller().chooses_user() ? user : "";
}

// Carries a submit request through its turns. It parses each job only when that job is about to be checked.
class Submitting : public std::enable_shared_from_this<Submitting> {
 public:
  Submitting(Call& call, std::optional<std::int64_t> upload, Outline body)
      : submission_(call.service.begin_submission(call.caller(), upload)),
        is_part_of_an_upload_(upload.has_value()),
        body_(std::move(body)),
        objects_(std::move(body_.top["jobs"])),
        default_user_(default_user_of(call)),
        receipt_(call) {
    if (Json& environment = body_.top["environment"]; !environment.is_null()) {
      if (environment.is_object() && environment.contains("variables"))
        environment["variables"] = body_.take(call.request, environment["variables"]);
      submission_.set_environment(job::environment_from_request(environment));
    }
  }

  Result step(Call& call) {
    const auto read = [&](std::size_t index) {
      job::Spec spec = job::spec_from_request(body_.take(call.request, objects_[index]));
      if (spec.user.empty()) spec.user = default_user_;
      return spec;
    };
    if (!submission_.check_some(objects_.size(), read)) return next_step({});
    try {
      if (std::optional<Reply> earlier = receipt_.earlier_reply()) return repeat(call, std::move(*earlier));
      if (!submission_.store_some()) return next_step({});
    } catch (const Refusal& refusal) {
      call.service.transaction().roll_back_savepoint();
      call.service.transaction().begin_savepoint();
      if (submission_.waits_for_room(refusal, call.service.now())) return next_step(100ms);
      if (!submission_.abandon()) throw;
      return reply_to(refusal);
    }
    Json result{{"ids", submission_.ids()}, {"added", submission_.added()}};
    if (submission_.is_paused()) result["paused"] = true;
    Reply reply = json_reply(result);
    receipt_.keep(reply);
    if (!submission_.is_admitted_later()) return reply;
    return once_admitted(call, std::ranges::max(submission_.ids()), reply);
  }

 private:
  Step next_step(Duration pause) {
    return {[self = shared_from_this()](Call& call) { return self->step(call); }, pause};
  }

  Result repeat(const Call& call, Reply reply) {
    submission_.abandon();
    const std::vector<JobId> ids = Json::parse(reply.body).at("ids");
    return is_part_of_an_upload_ || ids.empty() ? Result{reply}
                                                : once_admitted(call, std::ranges::max(ids), reply);
  }

  queue::Submission submission_;
  bool is_part_of_an_upload_;
  Outline body_;
  Json objects_;
  std::string default_user_;
  Receipt receipt_;
};

}  // namespace

Result submit(Call& call) {
  Outline body{call.request};
  const Fields fields{body.top, {"jobs", "upload", "environment"}};
  if (!fields.has("jobs")) refuse_field("jobs", "is missing");
  const std::optional<std::int64_t> upload = fields.whole("upload", 1, limits::max_whole);
  static_cast<void>(fields.list("jobs", limits::max_batch));
  return std::make_shared<Submitting>(call, upload, std::move(body))->step(call);
}

Result begin_upload(Call& call) { return json_reply({{"upload", call.service.begin_upload(call.caller())}}); }

// Commits the upload, and then waits for all its jobs to become visible. The reply says whether they have.
Result commit_upload(Call& call) {
  const bool admitted = call.service.commit_upload(call.caller(), number_in_path(call));
  if (!admitted && !call.out_of_time) return Later{limits::max_long_poll / 2};
  return json_reply({{"admitted", admitted}});
}

Result discard_upload(Call& call) {
  call.service.discard_upload(call.caller(), number_in_path(call));
  return json_reply(Json::object());
}

}  // namespace fairfeed::api
