// Adding jobs.
#include <algorithm>

#include <fmt/format.h>

#include "queue/routes/access.h"
#include "text/display.h"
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
      .trusted = caller.has_tables,
      .folder = fields.text("folder", PATH_MAX),
      .key = fields.text("key", limits::max_key_bytes),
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

template <class Step>
void for_each_job(std::size_t count, Step step) {
  for (std::size_t index = 0; index < count; ++index) {
    try {
      step(index);
    } catch (Refusal& refusal) {
      refusal.index = index;
      throw;
    }
  }
}

// It reads all that it needs, and then writes.
class Submitting {
 public:
  Submitting(Call& call, std::optional<std::int64_t> upload)
      : call_(call), engine_(call.engine), upload_(upload) {}

  Json submit(const Json& objects) {
    std::vector<store::JobRecord> jobs;
    jobs.reserve(objects.size());
    for_each_job(objects.size(), [&](std::size_t index) {
      permit(jobs.emplace_back(store::JobRecord{spec_from(objects[index], call_.caller())}));
    });
    look_up(jobs);
    for_each_job(jobs.size(), [&](std::size_t index) { add(std::move(jobs[index])); });
    engine_.jobs.insert(fresh_, placings_);

    std::vector<JobId> ids;
    ids.reserve(origins_.size());
    for (const Origin& origin : origins_)
      ids.push_back(origin.stored ? *origin.stored : fresh_[origin.fresh].id);
    Json reply{{"ids", ids}, {"added", fresh_.size()}};
    upload_ ? engine_.uploads.stage(*upload_, fresh_) : engine_.jobs.admit(std::move(fresh_), true);
    check_streams();
    admission_.learn_resources();
    return reply;
  }

 private:
  using Key = std::pair<std::string, std::string>;
  struct Origin {
    std::optional<JobId> stored;
    std::size_t fresh = 0;
  };

  void permit(store::JobSpec& job) const {
    admission_.permit(job, call_.caller());
    const Options& options = engine_.options;
    if (job.is_payload || job.trusted || job.account == options.owner || options.runs_others) return;
    throw Refusal(Fault::forbidden,
                  fmt::format("this queue is served by {}, and runs no other account's commands; its admin "
                              "can serve it as root, or with --run-others",
                              text::quote(options.owner)));
  }

  void look_up(std::span<const store::JobRecord> jobs) {
    stored_ = engine_.lookup.with_keys_of(jobs);
    std::vector<JobId> own;
    for (const auto& [key, same] : stored_) {
      if (same.submitter == call_.caller().name) own.push_back(same.job);
    }
    const std::set<JobId> freed = engine_.uploads.free_keys_of(own, upload_);
    std::erase_if(stored_, [&](const auto& entry) { return freed.contains(entry.second.job); });

    std::set<JobId> awaited;
    for (const store::JobRecord& job : jobs) awaited.insert(job.after.begin(), job.after.end());
    visible_ = visible_among(call_, std::vector<JobId>{awaited.begin(), awaited.end()});
  }

  void add(store::JobRecord job) {
    if (!job.key.empty() && is_a_repeat(job)) return;
    for (const JobId other : job.after) {
      if (!visible_.contains(other)) refuse_job(call_, other);
    }
    placings_.emplace_back(admission_.place(job));
    origins_.push_back({.fresh = fresh_.size()});
    fresh_.push_back(std::move(job));
  }

  bool is_a_repeat(const store::JobRecord& job) {
    const Key key{job.user, job.key};
    if (const auto same = stored_.find(key); same != stored_.end()) {
      if (same->second.submitter != job.submitter)
        throw Refusal(Fault::conflict,
                      "someone else has submitted a job of this user with this key; choose another");
      origins_.push_back({same->second.job});
      return true;
    }
    const auto [first, is_first] = fresh_keys_.try_emplace(key, fresh_.size());
    if (!is_first) origins_.push_back({.fresh = first->second});
    return !is_first;
  }

  void check_streams() const {
    const std::vector<std::string> users = engine_.writer.users_with_new_streams();
    const std::vector<std::int64_t> counts = engine_.lookup.count_streams(users, upload_.has_value());
    for (std::size_t index = 0; index < users.size(); ++index) {
      if (counts[index] > limits::max_streams_of_a_user) throw too_many_kinds(users[index]);
    }
  }

  Call& call_;
  Engine& engine_;
  std::optional<std::int64_t> upload_;
  Admission admission_{engine_};
  std::map<Key, store::Keyed> stored_;
  std::set<JobId> visible_;
  std::map<Key, std::size_t> fresh_keys_;
  std::vector<store::JobRecord> fresh_;
  std::vector<std::optional<store::Placed>> placings_;
  std::vector<Origin> origins_;  // of each job of the request
};

UploadState upload_of(const Call& call, std::int64_t upload) {
  const std::optional<UploadState> state = call.engine.uploads.state(upload, call.caller().name);
  if (state && *state != UploadState::discarded) return *state;
  throw Refusal(Fault::not_found,
                "that upload is unknown, or was discarded; none of its jobs is stored, so begin again");
}

}  // namespace

Outcome submit(Call& call) {
  const Fields fields{call.input, {"jobs", "upload"}};
  if (!fields.has("jobs")) refuse_field("jobs", "is missing");
  const std::optional<std::int64_t> upload = fields.whole("upload", 1, limits::max_whole);
  if (upload && upload_of(call, *upload) != UploadState::open)
    throw Refusal(Fault::conflict, "that upload is committed already");

  return json_reply(Submitting{call, upload}.submit(fields.list("jobs", limits::max_batch)));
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
