// Adding jobs.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "queue/routes/access.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/spelling.h"
#include "text/utf8.h"

namespace fairfeed::queue {
namespace {

using store::UploadState;

void read_work(const Fields& fields, store::JobSpec& job) {
  if (static_cast<int>(fields.has("command")) + static_cast<int>(fields.has("args")) +
          static_cast<int>(fields.has("payload")) !=
      1) {
    throw Refusal(Fault::invalid, R"(a job has one of "command", "args" and "payload")");
  }
  if (const Json* payload = fields.find("payload")) {
    if (!payload->is_string()) refuse_field("payload", "must be a string; put JSON or base64 inside one");
    job.command = *payload;
    job.is_payload = true;
  } else if (fields.has("command")) {
    job.command = fields.required("command", limits::max_job_bytes);
  } else {
    const Json& words = fields.list("args", limits::max_job_bytes);
    if (words.empty()) refuse_field("args", "is empty");
    job.command = "exec";  // so that the program is run, and not a builtin of the shell
    for (const Json& word : words)
      job.command += ' ' + text::shell_word(text_in(word, "args", limits::max_job_bytes));
  }
}

store::JobSpec spec_from(const Json& object, const Caller& caller) {
  const Fields fields{object,
                      {"command", "args", "payload", "user", "folder", "key", "batch", "priority", "timeout",
                       "retries", "labels", "decimal_comma", "need", "at", "after"}};
  store::JobSpec job{
      .user = std::string{text::trimmed(fields.text("user"))},
      .submitter = caller.name,
      .account = caller.account,
      .folder = fields.text("folder", PATH_MAX),
      .key = fields.text("key", 2 * limits::max_name_bytes),
      .batch = fields.text("batch"),
      .priority = fields.whole("priority", -limits::max_priority, limits::max_priority).value_or(0),
      .timeout = fields.duration("timeout", limits::max_timeout).value_or(Duration{}),
      .retries = static_cast<int>(fields.whole("retries", 0, limits::max_retries).value_or(0)),
      .labels = fields.labels("labels"),
      .decimal_comma = fields.flag("decimal_comma"),
      .need = fields.resources("need"),
      .at = fields.time("at"),
      .after = fields.ids("after", limits::max_dependencies)};
  if (job.user.empty()) job.user = caller.name;
  read_work(fields, job);

  std::size_t bytes =
      job.command.size() + (job.folder.size() > 100 ? Json(job.folder).dump().size() : job.folder.size());
  for (const auto& [name, value] : job.labels) {
    bytes += name.size() + value.size();
  }
  if (bytes > limits::max_job_bytes) {
    throw Refusal(Fault::too_large,
                  fmt::format("this job has {} bytes, over the limit of {}; put its data in a file", bytes,
                              limits::max_job_bytes));
  }
  check_labels(job.labels);
  check_devices(job.need);
  return job;
}

class Submitting {
 public:
  Submitting(Call& call, std::optional<std::int64_t> upload)
      : call_(call), engine_(call.engine), upload_(upload) {}

  JobId add(const Json& object) {
    store::JobRecord job{spec_from(object, call_.caller())};
    permit(job);
    if (const std::optional<JobId> same =
            job.key.empty() ? std::nullopt : engine_.lookup.job_with_key(job.user, job.key)) {
      if (engine_.lookup.job(*same).value().submitter != job.submitter) {
        throw Refusal(Fault::conflict,
                      "someone else has submitted a job of this user with this key; choose another");
      }
      if (*same >= first_ || !engine_.uploads.free_key_of(*same, upload_)) return *same;
    }
    for (const JobId other : job.after) visible_job(call_, other);
    count(job.user);

    const store::Placed placed = engine_.rules().place(job);
    job.id = std::exchange(next_, JobId{static_cast<std::int64_t>(next_) + 1});
    engine_.jobs.insert(job, placed);
    if (upload_) {
      ++engine_.writer.tally_of(job.user).staged;
    } else {
      engine_.jobs.admit(job, {}, &placed);
    }
    for (const auto& [name, amount] : job.need) {
      if (!engine_.resources().contains(name))
        needed_.set(name + " (awaited)", 1);  // it counts, but is no name for users
    }
    return job.id;
  }

  /// Returns how many jobs are new.
  std::int64_t finish() {
    std::map<std::string, std::int64_t> fresh;
    for (const std::string& user : engine_.writer.users_with_new_streams()) ++fresh[user];
    for (const auto& [user, count] : fresh) {
      if (engine_.lookup.count_streams(user, upload_.has_value()) <= limits::max_streams_of_a_user) continue;
      throw Refusal(Fault::too_many,
                    fmt::format("the jobs of {} would be of over {} kinds, by their needs and the labels "
                                "that the policy reads; round those, or wait for some to run",
                                text::quote(user), limits::max_streams_of_a_user));
    }
    if (upload_) engine_.uploads.stage(*upload_, first_, JobId{static_cast<std::int64_t>(next_) - 1});
    engine_.learn_resources(needed_);
    return static_cast<std::int64_t>(next_) - static_cast<std::int64_t>(first_);
  }

 private:
  void permit(store::JobSpec& job) const {
    const Caller& caller = call_.caller();
    const Options& options = engine_.options;
    if (job.user != caller.name && !caller.chooses_user()) {
      throw Refusal(
          Fault::forbidden,
          fmt::format("you are {}, and only an admin, or a token made with --any-user, may submit as {}",
                      text::quote(caller.name), text::quote(job.user)));
    }
    if (!job.is_payload && caller.account != options.owner && !options.runs_others) {
      throw Refusal(Fault::forbidden,
                    fmt::format("this queue is served by {}, and runs no other account's commands; its admin "
                                "can serve it as root, or with --run-others",
                                text::quote(options.owner)));
    }

    // What an admin has given the user is theirs whether or not they say it.
    const store::Labels& given = engine_.member(job.user).labels;
    std::erase_if(job.labels,
                  [&](const auto& label) { return std::ranges::find(given, label) != given.end(); });
    if (!caller.is_admin()) guard(job);
    for (const auto& label : given) {
      const auto own = std::ranges::find(job.labels, label.first, &store::Labels::value_type::first);
      if (own == job.labels.end()) {
        job.labels.push_back(label);
      } else if (!caller.is_admin()) {
        throw Refusal(Fault::forbidden, fmt::format("an admin has set your {} to {}; leave it out",
                                                    text::quote(label.first), text::quote(label.second)));
      }
    }
  }

  void guard(const store::JobSpec& job) const {
    engine_.rules().guard(job, engine_.options.open_labels);
    for (const auto& [name, amount] : job.need) {
      if (engine_.resources().contains(name)) continue;
      const std::vector<std::string_view> known{engine_.resources().begin(), engine_.resources().end()};
      throw Refusal(Fault::invalid, fmt::format("no worker of this queue has ever had {}; {}",
                                                text::quote(name), text::suggestion(name, known)));
    }
  }

  void count(const std::string& user) {
    const auto [queued, fresh] = queued_.try_emplace(user);
    if (const store::Tally tally = fresh ? engine_.lookup.tally(user) : store::Tally{}; fresh)
      queued->second = tally.staged + tally.unfinished;
    if (++queued->second <= engine_.max_queued()) return;
    throw Refusal(
        Fault::too_many,
        fmt::format("{} would have over {}, the limit for one user; wait for some to run, or cancel some",
                    text::quote(user), text::format_count(engine_.max_queued(), "unfinished job")));
  }

  Call& call_;
  Engine& engine_;
  std::optional<std::int64_t> upload_;
  JobId first_ = engine_.jobs.next_id();
  JobId next_ = first_;
  std::map<std::string, std::int64_t> queued_;
  Resources needed_;
};

UploadState upload_of(const Call& call, std::int64_t upload) {
  const std::optional<UploadState> state = call.engine.uploads.state(upload, call.caller().name);
  if (state && *state != UploadState::discarded) return *state;
  throw Refusal(Fault::not_found,
                "that upload is unknown, or was discarded; none of its jobs is stored, so begin again");
}

}  // namespace

void check_labels(const store::Labels& labels) {
  for (const auto& [name, value] : labels) {
    for (const char* own : {"user", "batch", "id", "command", "priority", "retries", "timeout"}) {
      if (name == own) refuse_field(name, "is a part of the job, and cannot be a label too");
    }
  }
}

void check_devices(const Resources& resources) {
  double devices = 0;
  for (const auto& [name, amount] : resources) {
    if (!is_device(name)) continue;
    if (amount != std::floor(amount) || (devices += amount) > static_cast<double>(limits::max_devices)) {
      refuse_field(name, fmt::format("is a device, so it must be whole, with at most {} in all; an amount is "
                                     "named cpus, memory, disk or *_memory",
                                     limits::max_devices));
    }
  }
}

Outcome submit(Call& call) {
  const Fields fields{call.input, {"jobs", "upload"}};
  if (!fields.has("jobs")) refuse_field("jobs", "is missing");
  const std::optional<std::int64_t> upload = fields.whole("upload", 1, limits::max_priority);
  if (upload && upload_of(call, *upload) != UploadState::open)
    throw Refusal(Fault::conflict, "that upload is committed already");

  Submitting submitting{call, upload};
  std::vector<JobId> ids;
  for (const Json& job : fields.list("jobs", limits::max_batch)) {
    try {
      try {
        ids.push_back(submitting.add(job));
      } catch (const std::invalid_argument& error) {
        throw Refusal(Fault::invalid, error.what());
      }
    } catch (Refusal& refusal) {
      refusal.index = ids.size();
      throw;
    }
  }
  const std::int64_t added = submitting.finish();
  return json_reply({{"ids", ids}, {"added", added}});
}

Outcome begin_upload(Call& call) {
  if (call.engine.uploads.count_open(call.caller().name) >= limits::max_open_uploads) {
    throw Refusal(
        Fault::too_many,
        fmt::format(
            "you have {} uploads open, the limit; one that is left alone is discarded within the hour",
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
