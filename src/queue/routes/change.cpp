// What is done to many jobs at once. A request goes through a slice of them, and says where to go on from.
#include <fmt/core.h>

#include "queue/routes/access.h"

namespace fairfeed::queue {
namespace {

using store::State;

constexpr std::size_t jobs_in_a_slice = 1'000;

store::Scan select(const Call& call, const Fields& fields) {
  const store::Filter filter = filter_from(call, fields);
  const JobId after{fields.whole("after", 0, limits::max_priority).value_or(0)};
  if (fields.has("ids") == (!fields.text("user").empty() || !fields.text("batch").empty())) {
    throw Refusal(Fault::invalid, "name either some jobs by their ids, or a batch, a user or both");
  }
  if (!fields.has("ids")) return call.engine.lookup.scan(filter, after, jobs_in_a_slice);
  store::Scan scan{fields.ids("ids", jobs_in_a_slice)};
  std::erase_if(scan.jobs, [&](JobId id) { return id <= after; });
  for (const JobId id : scan.jobs) visible_job(call, id);
  return scan;
}

template <class Change>
Json change_each(const Call& call, const store::Scan& scan, Change change) {
  std::int64_t changed = 0;
  for (const JobId id : scan.jobs) changed += change(call.engine.lookup.job(id).value()) ? 1 : 0;
  if (changed > 0) call.engine.crew.reconsider();
  return {
      {"matched", scan.jobs.size()}, {"changed", changed}, {"next", scan.next ? Json(*scan.next) : Json{}}};
}

// One above all that their users have waiting.
std::int64_t priority_above(const Call& call, const store::Scan& scan) {
  std::set<std::string> users;
  std::int64_t top = -limits::max_priority;
  for (const JobId id : scan.jobs) {
    const store::JobRecord job = call.engine.lookup.job(id).value();
    top = std::max(top, job.priority);
    if (users.insert(job.user).second)
      top = std::max(top, call.engine.lookup.top_priority(job.user).value_or(top));
  }
  return std::min(top + 1, limits::max_priority);
}

}  // namespace

Outcome cancel_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "after"}};
  const std::string reason = fmt::format("it was cancelled by {}", call.caller().name);
  return json_reply(change_each(call, select(call, fields), [&](const store::JobRecord& job) {
    const bool cancelled = call.engine.jobs.cancel(job, reason);
    if (cancelled) call.engine.crew.stop(job.id);
    return cancelled;
  }));
}

Outcome boost_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "after", "priority"}};
  const store::Scan scan = select(call, fields);
  std::optional<std::int64_t> priority =
      fields.whole("priority", -limits::max_priority, limits::max_priority);
  if (!priority && !scan.jobs.empty()) priority = priority_above(call, scan);
  if (priority && !call.caller().is_admin())
    call.engine.rules().guard_priority(*priority, call.engine.options.open_labels);
  Json result = change_each(call, scan, [&](const store::JobRecord& job) {
    return call.engine.jobs.boost(job, priority.value_or(0));
  });
  result["priority"] = priority ? Json(*priority) : Json{};
  return json_reply(result);
}

Outcome retry_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "after", "cancelled"}};
  const bool also_cancelled = fields.has("ids") || fields.flag("cancelled");
  return json_reply(change_each(call, select(call, fields), [&](const store::JobRecord& job) {
    if (!also_cancelled && call.engine.lookup.state(job.id) != State::failed) return false;
    if (!call.engine.jobs.retry(job)) return false;
    if (call.engine.lookup.tally(job.user).unfinished + call.engine.writer.tally_of(job.user).unfinished <=
        call.engine.max_queued())
      return true;
    throw Refusal(Fault::too_many,
                  "that would be over the limit of one user's unfinished jobs; wait for some to run");
  }));
}

// It passes the jobs that have ended, oldest first, and waits at the first that has not.
Outcome await_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "after", "wait"}};
  store::Scan scan = select(call, fields);
  JobId passed{fields.whole("after", 0, limits::max_priority).value_or(0)};
  Json counts{{"done", 0}, {"failed", 0}, {"cancelled", 0}};
  for (const JobId id : scan.jobs) {
    const State state = call.engine.lookup.state(id);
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
