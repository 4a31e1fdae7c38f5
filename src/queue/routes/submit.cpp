// Adding jobs.
#include <algorithm>
#include <memory>
#include <unordered_set>

#include <fmt/format.h>

#include "queue/routes/access.h"
#include "queue/routes/job_spec.h"
#include "queue/routes/receipt.h"
#include "text/display.h"

namespace fairfeed::queue {
namespace {

using namespace std::chrono_literals;
using store::UploadState;

constexpr std::size_t weight_read_at_once = 15 * store::weight_of_a_slice;  // reading is that much quicker
constexpr Duration idle_for_an_upload = 2s;

UploadState upload_of(const Call& call, std::int64_t upload) {
  const std::optional<UploadState> state = call.engine.uploads.state(upload, call.caller().name);
  if (state && *state != UploadState::discarded) return *state;
  throw Refusal(Fault::not_found,
                "that upload is unknown, or was discarded; none of its jobs is stored, so begin again");
}

// A refusal says which job it is about.
template <class Act>
void for_job(std::size_t index, Act act) try {
  act();
} catch (Refusal& refusal) {
  refusal.index = index;
  throw;
}

// The reply waits until the last of its jobs can be seen, unless the queue cannot be written.
Outcome once_admitted(const Call& call, JobId last, Reply reply) {
  const std::map<JobId, store::State> states = call.engine.lookup.states({&last, 1});
  if (states.empty() || states.at(last) != store::State::staged || !call.engine.failure().empty())
    return reply;
  return Step{[=](Call& later) { return once_admitted(later, last, reply); }, 10ms, reply};
}

// It reads the jobs a slice at a time, and then stores them all in one step. If they come after so many
// others that admitting them would take long, they are stored in slices, as an upload of their own.
class Submitting : public std::enable_shared_from_this<Submitting> {
 public:
  Submitting(Call& call, std::optional<std::int64_t> upload, Outline body)
      : engine_(call.engine),
        upload_(upload),
        body_(std::move(body)),
        objects_(std::move(body_.top["jobs"])),
        receipt_(call) {}

  Outcome step(Call& call) {
    if (jobs_.size() < objects_.size() && read_some(call) > weight_read_at_once) return next_step({});
    try {
      if (std::optional<Reply> earlier = receipt_.earlier_reply()) {
        discard_own_upload();
        return repeat(call, std::move(*earlier));
      }
      if (upload() && upload_of(call, upload().value_or(0)) != UploadState::open)
        throw Refusal(Fault::conflict, "that upload is committed already");
      return store_some(call);
    } catch (const Refusal& refusal) {
      engine_.undo_part();
      engine_.writer.begin_part();
      const auto* over = dynamic_cast<const OverQuota*>(&refusal);
      if (over != nullptr && makes_room(call, over->user)) return next_step(100ms);
      if (!own_upload_) throw;
      discard_own_upload();
      return refusal.reply();
    }
  }

 private:
  using Key = std::pair<std::string, std::string>;

  // Which job of the request is which in the queue.
  struct Plan {
    std::map<Key, store::Keyed> stored;
    std::map<Key, std::size_t> fresh_keys;
    std::vector<std::variant<JobId, std::size_t>> origins;  // a stored job, or an index of `fresh`
    std::vector<std::size_t> fresh;                         // indexes in the request
    std::vector<std::optional<store::Placed>> placings;
  };

  [[nodiscard]] std::optional<std::int64_t> upload() const { return upload_ ? upload_ : own_upload_; }

  void discard_own_upload() {
    if (own_upload_) engine_.uploads.set_state(*own_upload_, UploadState::discarded);
  }

  Step next_step(Duration pause) {
    return {[self = shared_from_this()](Call& call) { return self->step(call); }, pause};
  }

  // Returns the weight of what it has read. A job that is awaited is looked up once, at a weight of its own.
  std::size_t read_some(const Call& call) {
    const Admission admission{engine_};
    std::vector<JobId> awaited;
    std::size_t weight = 0;
    while (jobs_.size() < objects_.size() && weight <= weight_read_at_once) {
      for_job(jobs_.size(), [&] {
        const Json object = body_.take(call.request, objects_[jobs_.size()]);
        store::JobRecord& job = jobs_.emplace_back(store::JobRecord{spec_from(object, call.caller())});
        admission.permit(job, call.caller());
        check_account(job);
      });
      for (const JobId other : jobs_.back().after) {
        if (looked_up_.insert(other).second) awaited.push_back(other);
      }
      ++jobs_of_user_[jobs_.back().user];
      dependencies_ += jobs_.back().after.size();
      weight += store::weight_of(jobs_.back());
      if (awaited.size() > store::weight_of_a_slice) weight += weight_read_at_once;
    }
    const std::set<JobId> visible = visible_among(call, awaited);
    for (const JobId other : awaited) {
      if (!visible.contains(other)) unseen_.insert(other);
    }
    return weight;
  }

  void check_account(const store::JobSpec& job) const {
    const Options& options = engine_.options;
    if (job.is_payload || job.trusted || job.account == options.owner || options.runs_others) return;
    throw Refusal(Fault::forbidden,
                  fmt::format("this queue is served by {}, and runs no other account's commands; its admin "
                              "can serve it as root, or with --run-others",
                              text::quote(options.owner)));
  }

  Outcome repeat(const Call& call, Reply reply) const {
    const std::vector<JobId> ids = Json::parse(reply.body).at("ids");
    return upload_ || ids.empty() ? Outcome{reply} : once_admitted(call, std::ranges::max(ids), reply);
  }

  Outcome store_some(const Call& call) {
    const bool is_admitted_later = !upload_ && dependencies_ > store::weight_of_a_slice;
    std::size_t end = is_admitted_later ? ids_.size() : jobs_.size();
    for (std::size_t weight = 0; end < jobs_.size() && weight < weight_read_at_once; ++end)
      weight += store::weight_of(jobs_[end]);

    Admission admission{engine_};
    Plan plan{stored_with_same_keys(call, std::span{jobs_}.subspan(ids_.size(), end - ids_.size()))};
    for (std::size_t index = ids_.size(); index < end; ++index)
      for_job(index, [&] { add_to(plan, call, index, admission); });
    std::vector<store::JobRecord> fresh;
    fresh.reserve(plan.fresh.size());
    for (const std::size_t index : plan.fresh) fresh.push_back(std::move(jobs_[index]));
    engine_.jobs.insert(fresh, plan.placings);
    for (const auto& origin : plan.origins)
      ids_.push_back(origin.index() == 0 ? std::get<JobId>(origin) : fresh[std::get<std::size_t>(origin)].id);
    added_ += fresh.size();

    std::optional<std::int64_t> into = upload();
    if (!into && is_admitted_later && !fresh.empty()) into = engine_.uploads.begin(call.caller().name);
    const std::optional<std::string> too_varied =
        into ? engine_.uploads.stage(*into, fresh) : engine_.jobs.admit(std::move(fresh), true);
    if (too_varied) throw Refusal(Fault::too_many, store::too_many_kinds(*too_varied));
    admission.learn_resources();
    if (!upload_) own_upload_ = into;
    return end < jobs_.size() ? next_step({}) : finish(call);
  }

  Outcome finish(const Call& call) {
    Reply reply = json_reply({{"ids", ids_}, {"added", added_}});
    receipt_.keep(reply);
    if (!own_upload_) return reply;
    engine_.uploads.set_state(*own_upload_, UploadState::committed);
    return once_admitted(call, std::ranges::max(ids_), reply);
  }

  std::map<Key, store::Keyed> stored_with_same_keys(const Call& call,
                                                    std::span<const store::JobRecord> jobs) {
    std::map<Key, store::Keyed> stored = engine_.lookup.with_keys_of(jobs);
    std::vector<JobId> own;
    for (const auto& [key, same] : stored) {
      if (same.submitter == call.caller().name) own.push_back(same.job);
    }
    const std::set<JobId> freed = engine_.uploads.free_keys_of(own, upload());
    std::erase_if(stored, [&](const auto& entry) { return freed.contains(entry.second.job); });
    return stored;
  }

  void add_to(Plan& plan, const Call& call, std::size_t index, Admission& admission) const {
    const store::JobRecord& job = jobs_[index];
    if (!job.key.empty() && is_a_repeat(plan, job)) return;
    for (const JobId other : unseen_.empty() ? store::JobIds{} : job.after) {
      if (unseen_.contains(other)) refuse_job(call, other);
    }
    plan.placings.emplace_back(admission.place(job));
    plan.origins.emplace_back(plan.fresh.size());
    plan.fresh.push_back(index);
  }

  static bool is_a_repeat(Plan& plan, const store::JobRecord& job) {
    const Key key{job.user, job.key};
    if (const auto same = plan.stored.find(key); same != plan.stored.end()) {
      if (same->second.submitter != job.submitter)
        throw Refusal(Fault::conflict,
                      "someone else has submitted a job of this user with this key; choose another");
      plan.origins.emplace_back(same->second.job);
      return true;
    }
    const auto [first, is_first] = plan.fresh_keys.try_emplace(key, plan.fresh.size());
    if (!is_first) plan.origins.emplace_back(first->second);
    return !is_first;
  }

  // The upload of a client that was killed gives way to its caller's next submit, if that would then fit. One
  // that is still being added to does not. With no server, nobody can add to one while this waits. Returns
  // whether to wait.
  bool makes_room(const Call& call, const std::string& user) {
    const std::int64_t own = jobs_of_user_[user];
    if (engine_.writer.tallies().of(user).unfinished + own > engine_.max_queued()) return false;
    const bool is_served = engine_.options.serving;
    const WallTime idle_since = (is_served ? engine_.now() : asked_).wall - idle_for_an_upload;
    const std::optional<WallTime> touched =
        engine_.uploads.discard_idle({call.caller().name, user, upload()}, idle_since);
    return touched && *touched <= (is_served ? asked_.wall : idle_since) &&
           engine_.now().steady < asked_.steady + limits::max_long_poll / 2;
  }

  Engine& engine_;
  Now asked_ = engine_.now();
  std::optional<std::int64_t> upload_;  // that the request names
  std::optional<std::int64_t> own_upload_;
  Outline body_;
  Json objects_;
  Receipt receipt_;
  std::vector<store::JobRecord> jobs_;  // those that have been read
  std::vector<JobId> ids_;              // of those that have been stored
  std::size_t added_ = 0;
  std::map<std::string, std::int64_t> jobs_of_user_;
  std::size_t dependencies_ = 0;
  std::unordered_set<JobId> looked_up_;
  std::set<JobId> unseen_;  // awaited, and not the caller's to see
};

}  // namespace

Outcome submit(Call& call) {
  Outline body{call.request};
  const Fields fields{body.top, {"jobs", "upload"}};
  if (!fields.has("jobs")) refuse_field("jobs", "is missing");
  const std::optional<std::int64_t> upload = fields.whole("upload", 1, limits::max_whole);
  static_cast<void>(fields.list("jobs", limits::max_batch));
  return std::make_shared<Submitting>(call, upload, std::move(body))->step(call);
}

Outcome begin_upload(Call& call) {
  if (call.engine.uploads.count_open(call.caller().name) >= limits::max_open_uploads) {
    throw Refusal(
        Fault::too_many,
        fmt::format(
            "you have {} uploads open, the limit; one that is left alone is discarded after ten minutes",
            limits::max_open_uploads));
  }
  return json_reply({{"upload", call.engine.uploads.begin(call.caller().name)}});
}

// It is committed by the first call, and answered when its jobs can all be seen.
Outcome commit_upload(Call& call) {
  const std::int64_t upload = number_in_path(call);
  if (upload_of(call, upload) == UploadState::open)
    call.engine.uploads.set_state(upload, UploadState::committed);
  const bool admitted = !call.engine.uploads.has_staged(upload);
  if (!admitted && !call.out_of_time) return Later{limits::max_long_poll / 2};
  return json_reply({{"admitted", admitted}});
}

Outcome discard_upload(Call& call) {
  const std::int64_t upload = number_in_path(call);
  if (upload_of(call, upload) != UploadState::open)
    throw Refusal(Fault::conflict, "that upload is committed already; cancel its jobs");
  call.engine.uploads.set_state(upload, UploadState::discarded);
  return json_reply(Json::object());
}

}  // namespace fairfeed::queue
