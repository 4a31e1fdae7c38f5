// What is done to many jobs at once. A request goes through a slice of them, and says where to go on from.
#include <fmt/core.h>

#include "queue/routes/access.h"

namespace fairfeed::queue {
namespace {

using store::State;

constexpr std::size_t jobs_in_a_slice = 1'000;

store::Scan select(const Call& call, const Fields& fields) {
  const store::Filter filter = filter_from(call, fields);
  const JobId after{fields.whole("after", 0, limits::max_whole).value_or(0)};
  if (fields.has("ids") == (!fields.text("user").empty() || !fields.text("batch").empty())) {
    throw Refusal(Fault::invalid, "name either some jobs by their ids, or a batch, a user or both");
  }
  if (!fields.has("ids")) return call.engine.lookup.scan(filter, after, jobs_in_a_slice);
  store::Scan scan{fields.ids("ids", jobs_in_a_slice)};
  std::erase_if(scan.jobs, [&](JobId id) { return id <= after; });
  const std::set<JobId> visible = visible_among(call, scan.jobs);
  for (const JobId id : scan.jobs) {
    if (!visible.contains(id)) refuse_job(call, id);
  }
  return scan;
}

Json after_change(const Call& call, const store::Scan& scan, std::size_t changed) {
  if (changed > 0) call.engine.crew.reconsider();
  return {
      {"matched", scan.jobs.size()}, {"changed", changed}, {"next", scan.next ? Json(*scan.next) : Json{}}};
}

// One above all that their users have waiting.
std::int64_t priority_above(const Call& call, const store::Scan& scan) {
  std::set<std::string> users;
  std::int64_t top = -limits::max_priority;
  for (const store::JobRecord& job : call.engine.lookup.jobs(scan.jobs)) {
    top = std::max(top, job.priority);
    users.insert(job.user);
  }
  top = std::max(
      top,
      call.engine.lookup.top_priority(std::vector<std::string>{users.begin(), users.end()}).value_or(top));
  return std::min(top + 1, limits::max_priority);
}

// Most often the first has not ended, and no other need be read.
std::map<JobId, State> states_to_await(const Call& call, store::JobIds ids) {
  std::map<JobId, State> first = call.engine.lookup.states(ids.first(std::min<std::size_t>(ids.size(), 1)));
  if (first.empty() || (first.begin()->second != State::staged && !store::is_final(first.begin()->second)))
    return first;
  return call.engine.lookup.states(ids);
}

}  // namespace

Outcome cancel_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "after"}};
  const std::string reason = fmt::format("it was cancelled by {}", call.caller().name);
  const store::Scan scan = select(call, fields);
  const std::vector<store::JobRecord> cancelled = call.engine.jobs.cancel(scan.jobs, reason);
  for (const store::JobRecord& job : cancelled) call.engine.crew.stop(job.id);
  return json_reply(after_change(call, scan, cancelled.size()));
}

Outcome boost_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "after", "priority"}};
  const store::Scan scan = select(call, fields);
  std::optional<std::int64_t> priority =
      fields.whole("priority", -limits::max_priority, limits::max_priority);
  if (!priority && !scan.jobs.empty()) priority = priority_above(call, scan);
  if (priority && !call.caller().is_admin())
    call.engine.rules().guard_priority(*priority, call.engine.open_labels());
  Json result = after_change(call, scan, call.engine.jobs.boost(scan.jobs, priority.value_or(0)).size());
  result["priority"] = priority ? Json(*priority) : Json{};
  return json_reply(result);
}

Outcome retry_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "after", "cancelled"}};
  const bool also_cancelled = fields.has("ids") || fields.flag("cancelled");
  const store::Scan scan = select(call, fields);
  const std::vector<store::JobRecord> retried = call.engine.jobs.retry(scan.jobs, also_cancelled);
  call.engine.arrivals.hear();
  for (const store::JobRecord& job : retried) {
    if (call.engine.writer.tallies().of(job.user).unfinished > call.engine.max_queued())
      throw Refusal(Fault::too_many,
                    "that would be over the limit of one user's unfinished jobs; wait for some to run");
  }
  return json_reply(after_change(call, scan, retried.size()));
}

// It passes the jobs that have ended, oldest first, and waits at the first that has not.
Outcome await_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "after", "wait"}};
  store::Scan scan = select(call, fields);
  JobId passed{fields.whole("after", 0, limits::max_whole).value_or(0)};
  Json counts{{"done", 0}, {"failed", 0}, {"cancelled", 0}};
  for (const auto& [id, state] : states_to_await(call, scan.jobs)) {
    if (state == State::staged || store::is_final(state)) {
      if (state != State::staged) counts[name_of(state)] = counts[name_of(state)].get<int>() + 1;
      passed = id;
      continue;
    }
    const Duration wait = fields.duration("wait", limits::max_long_poll).value_or(Duration{});
    if (id == scan.jobs.front() && wait > Duration::zero() && !call.out_of_time &&
        call.engine.options.serving)
      return Later{wait};
    scan.next = passed;
    break;
  }
  counts["next"] = scan.next ? Json(*scan.next) : Json{};
  return json_reply(counts);
}

}  // namespace fairfeed::queue
