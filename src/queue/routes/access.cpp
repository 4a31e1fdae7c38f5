#include "queue/routes/access.h"

#include <array>
#include <charconv>
#include <cstring>

#include <fmt/core.h>

#include "text/display.h"

namespace fairfeed::queue {
namespace {

using feeder::Ending;

Json time_or_null(std::optional<WallTime> time) { return time ? Json(seconds(*time)) : Json{}; }

Json attempt_json(const store::AttemptRecord& attempt) {
  const feeder::Report& report = attempt.report;
  return {{"number", attempt.number},
          {"ending", feeder::name_of(report.ending)},
          {"exit_code", report.ending == Ending::exited ? Json(report.code) : Json{}},
          {"reason", reason_of(attempt)},
          {"started", time_or_null(report.started)},
          {"runtime", seconds(report.runtime)}};
}

Json job_json(const store::JobRecord& job, store::State state, std::span<const store::AttemptRecord> attempts,
              const store::Claim* claim) {
  Json shown{{"id", job.id},
             {"user", job.user},
             {"state", name_of(state)},
             {job.is_payload ? "payload" : "command", job.command},
             {"folder", job.folder},
             {"key", job.key},
             {"batch", job.batch},
             {"priority", job.priority},
             {"timeout", seconds(job.timeout)},
             {"retries", job.retries},
             {"labels", std::map<std::string, std::string>{job.labels.begin(), job.labels.end()}},
             {"need", Json::parse(store::encode_resources(job.need))},
             {"at", time_or_null(job.at)},
             {"after", job.after},
             {"submitted", seconds(job.submitted)},
             {"started", nullptr},
             {"ended", nullptr},
             {"exit_code", nullptr},
             {"reason", nullptr},
             {"attempt", 0},
             {"attempts", Json::array()}};
  for (const store::AttemptRecord& attempt : attempts) {
    shown["reason"] = reason_of(attempt);
    if (store::is_final(state)) shown["ended"] = time_or_null(attempt.ended);
    if (attempt.report.ending == Ending::withdrawn) continue;
    const Json& last = shown["attempts"].emplace_back(attempt_json(attempt));
    for (const char* key : {"started", "exit_code"}) shown[key] = last[key];
    shown["attempt"] = attempt.number;
  }
  if (claim != nullptr) {
    shown["attempt"] = claim->tries.attempts;
    shown["started"] = time_or_null(claim->since);
  }
  return shown;
}

}  // namespace

std::int64_t number_in_path(const Call& call) {
  std::int64_t number = 0;
  const char* end = call.part.data() + call.part.size();
  if (std::from_chars(call.part.data(), end, number).ptr != end)
    throw Refusal(Fault::invalid, text::quote(call.part) + " is not a number");
  return number;
}

std::set<JobId> visible_among(const Call& call, store::JobIds ids) {
  const store::Lookup& lookup = call.engine.lookup;
  std::set<JobId> visible;
  for (const auto& [id, state] :
       call.caller().is_admin() ? lookup.states(ids)
                                : lookup.states(lookup.matching(ids, {.visible_to = call.caller().name}))) {
    if (state != store::State::staged) visible.insert(id);
  }
  return visible;
}

void refuse_job(const Call& call, JobId id) {
  throw Refusal(Fault::not_found, fmt::format("there is no job {}{}", static_cast<std::int64_t>(id),
                                              call.caller().is_admin() ? "" : " of yours"));
}

store::JobRecord visible_job(const Call& call, JobId id) {
  if (visible_among(call, {&id, 1}).empty()) refuse_job(call, id);
  return call.engine.lookup.job(id).value();
}

store::Filter filter_from(const Call& call, const Fields& fields) {
  for (const char* name : {"user", "batch"}) {
    if (fields.has(name) && fields.text(name).empty())
      refuse_field(name, "is empty; leave it out to mean any");
  }
  const Caller& caller = call.caller();
  store::Filter filter{fields.text("user"), fields.text("batch"), caller.is_admin() ? "" : caller.name};
  if (caller.chooses_user()) return filter;
  if (!filter.user.empty() && filter.user != caller.name) {
    throw Refusal(Fault::forbidden,
                  fmt::format("you are {}, and only an admin may see or change another's jobs",
                              text::quote(caller.name)));
  }
  filter.user = caller.name;
  return filter;
}

std::string_view name_of(store::State state) {
  constexpr std::array<std::string_view, 7> names{"staged", "held",   "queued",   "running",
                                                  "done",   "failed", "cancelled"};
  return names.at(static_cast<std::size_t>(state));
}

std::string reason_of(const store::AttemptRecord& attempt) {
  const feeder::Report& report = attempt.report;
  if (!report.reason.empty()) return report.reason;
  if (attempt.verdict == feeder::Verdict::cancelled) return "it was cancelled";
  if (report.ending == Ending::exited) return fmt::format("it exited with {}", report.code);
  if (report.ending == Ending::timed_out) return "it ran past its timeout";
  if (report.ending == Ending::lost) {
    return attempt.verdict == feeder::Verdict::failed
               ? fmt::format("its worker died or fell silent, {} times in all", limits::max_lost_workers)
               : "its worker died or fell silent";
  }
  if (report.ending != Ending::signalled) return "its worker or the server was stopped";
  const char* name = ::sigabbrev_np(report.code);
  return name != nullptr ? fmt::format("it was killed by SIG{}", name)
                         : fmt::format("it was killed by signal {}", report.code);
}

Json jobs_json(const Engine& engine, std::span<const store::JobRecord> jobs) {
  const std::vector<JobId> ids = store::ids_of(jobs);
  const std::map<JobId, store::State> states = engine.lookup.states(ids);
  std::map<JobId, std::vector<store::AttemptRecord>> attempts = engine.lookup.attempts(ids);
  Json all = Json::array();
  for (const store::JobRecord& job : jobs)
    all.push_back(job_json(job, states.at(job.id), attempts[job.id], engine.lookup.claim(job.id)));
  return all;
}

}  // namespace fairfeed::queue
