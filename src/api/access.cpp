#include "api/access.h"

#include <array>
#include <charconv>
#include <cstring>

#include <fmt/core.h>

#include "job/codec.h"
#include "text/display.h"
#include "text/numbers.h"

namespace fairfeed::api {
namespace {

using job::Ending;

Json time_or_null(std::optional<WallTime> time) { return time ? Json(seconds(*time)) : Json{}; }

Json attempt_json(const job::Spec& job, const store::AttemptRecord& attempt) {
  const job::Outcome& outcome = attempt.outcome;
  return {{"number", attempt.outcome.attempt},
          {"ending", job::name_of(outcome.ending)},
          {"exit_code", outcome.ending == Ending::exited ? Json(outcome.code) : Json{}},
          {"reason", reason_of(job, attempt)},
          {"started", time_or_null(outcome.started)},
          {"runtime", seconds(outcome.runtime)},
          {"cpu_time", outcome.used ? Json(seconds(outcome.used->cpu_time)) : Json{}},
          {"peak_memory", outcome.used ? Json(outcome.used->peak_memory) : Json{}},
          {"signal", outcome.ending == Ending::signalled ? Json(outcome.code) : Json{}}};
}

Json job_json(const store::JobRecord& job, job::State state, std::span<const store::AttemptRecord> attempts,
              const store::Claim* claim) {
  Json shown = job::describe(job);
  shown.update({{"id", job.id},
                {"state", name_of(state)},
                {"submitted", seconds(job.submitted)},
                {"started", nullptr},
                {"ended", nullptr},
                {"exit_code", nullptr},
                {"reason", nullptr},
                {"attempt", 0},
                {"worker", nullptr},
                {"progress", nullptr},
                {"cancelling", claim != nullptr && claim->cancelled},
                {"attempts", Json::array()}});
  for (const store::AttemptRecord& attempt : attempts) {
    shown["reason"] = reason_of(job, attempt);
    if (job::is_final(state)) shown["ended"] = time_or_null(attempt.ended);
    if (attempt.outcome.ending == Ending::withdrawn) continue;
    const Json& last = shown["attempts"].emplace_back(attempt_json(job, attempt));
    for (const char* key : {"started", "exit_code"}) shown[key] = last[key];
    shown["attempt"] = attempt.outcome.attempt;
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

store::JobRecord visible_job(const Call& call, JobId id) {
  if (visible_among(call.service.lookup(), call.caller(), {&id, 1}).empty()) refuse_job(call.caller(), id);
  return call.service.lookup().job(id).value();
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

std::string reason_of(const job::Spec& job, const store::AttemptRecord& attempt) {
  const job::Outcome& outcome = attempt.outcome;
  if (!outcome.reason.empty()) return outcome.reason;
  if (attempt.verdict == job::Verdict::cancelled) return "it was cancelled";
  if (outcome.ending == Ending::exited) return fmt::format("it exited with {}", outcome.code);
  if (outcome.ending == Ending::timed_out)
    return job.timeout > Duration::zero() ? "it ran past its timeout"
                                          : "it ran past the policy's max_runtime";
  if (outcome.ending == Ending::out_of_memory)
    return "it ran out of memory, past the " + text::format_size(job.need["memory"]) + " that it asked for";
  if (outcome.ending == Ending::preempted) return "it was preempted, to make room for another job";
  if (outcome.ending == Ending::lost) {
    return attempt.verdict == job::Verdict::failed
               ? fmt::format("its worker died or fell silent, {} times in all", limits::max_lost_workers)
               : "its worker died or fell silent";
  }
  if (outcome.ending != Ending::signalled) return "its worker or the server was stopped";
  const char* name = ::sigabbrev_np(outcome.code);
  return name != nullptr ? fmt::format("it was killed by SIG{}", name)
                         : fmt::format("it was killed by signal {}", outcome.code);
}

void bring_labels_up_to_date(const Service& service, std::span<store::JobRecord> jobs) {
  std::map<JobId, job::Labels> before;
  std::vector<JobId> changed;
  for (store::JobRecord& job : jobs) {
    if (service.configuration().member(job.user).relabelled.empty()) continue;
    before[job.id] = job.labels;
    if (service.configuration().relabel(job)) changed.push_back(job.id);
  }
  if (changed.empty()) return;
  const std::map<JobId, job::State> states = service.lookup().states(changed);
  for (store::JobRecord& job : jobs) {
    if (states.contains(job.id) && job::is_final(states.at(job.id))) job.labels = before.at(job.id);
  }
}

Json jobs_json(const Service& service, std::span<const store::JobRecord> stored) {
  std::vector<store::JobRecord> jobs{stored.begin(), stored.end()};
  bring_labels_up_to_date(service, jobs);
  const std::vector<JobId> ids = store::ids_of(jobs);
  const std::map<JobId, job::State> states = service.lookup().states(ids);
  std::map<JobId, std::vector<store::AttemptRecord>> attempts = service.lookup().attempts(ids);
  Json all = Json::array();
  for (const store::JobRecord& job : jobs) {
    all.push_back(job_json(job, states.at(job.id), attempts[job.id], service.lookup().claim(job.id)));
    const queue::Lease* lease = service.dispatcher().held_lease(job.id);
    if (lease == nullptr) continue;
    all.back()["worker"] = lease->worker->alias;
    if (const std::optional<job::Progress>& progress = lease->progress)
      all.back()["progress"] = {{"fraction", progress->fraction ? Json(*progress->fraction) : Json{}},
                                {"message", progress->message}};
  }
  return all;
}

}  // namespace fairfeed::api
