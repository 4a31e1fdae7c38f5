// The routes that cancel, boost, retry, requeue, signal, delete or wait for many jobs. One request covers at
// most 1,000 jobs, and its reply has a cursor, `next`, from which the caller continues.
#include <fmt/core.h>

#include "api/access.h"
#include "api/receipt.h"
#include "api/selection.h"
#include "os/signals.h"

namespace fairfeed::api {
namespace {

using job::State;

constexpr std::size_t jobs_in_a_slice = 1'000;

store::Scan select(const Call& call, const Fields& fields) {
  const store::Filter filter = filter_from(call, fields);
  const JobId after{fields.whole("after", 0, limits::max_whole).value_or(0)};
  const Contents contents = contents_from(fields);
  if (fields.has("ids") == (fields.has("user") || fields.has("batch") || !contents.is_any())) {
    throw Refusal(Fault::invalid,
                  "name either some jobs by their ids, or any of a batch, a user, a handler and a label");
  }
  if (!fields.has("ids")) {
    store::Scan scan = call.service.lookup().scan(filter, after, jobs_in_a_slice);
    narrow(call.service, contents, scan);
    return scan;
  }
  store::Scan scan{fields.ids("ids", jobs_in_a_slice)};
  std::erase_if(scan.jobs, [&](JobId id) { return id <= after; });
  const std::set<JobId> visible = visible_among(call.service.lookup(), call.caller(), scan.jobs);
  for (const JobId id : scan.jobs) {
    if (!visible.contains(id)) refuse_job(call.caller(), id);
  }
  return scan;
}

// A resumable handler that changes the selected jobs, one slice per turn, and then replies.
struct Changing {
  Result operator()(Call& call) {
    store::JobIds left = store::JobIds{scan.jobs}.subspan(reached);
    try {
      if (!left.empty() || scan.jobs.empty()) changed += change_some(call, left);
      reached = scan.jobs.size() - left.size();
    } catch (const Refusal&) {
      if (reached == 0) throw;
      // Earlier slices are committed, so report those. The caller's next request will get the refusal.
      call.service.transaction().roll_back_savepoint();
      scan.jobs.resize(reached);
      scan.next = scan.jobs.back();
    }
    if (reached < scan.jobs.size() || (awaits_revivals && call.service.is_reviving())) {
      return Step{
          std::move(*this),
          {},
          reply_to(Refusal(Fault::no_answer,
                           "the queue failed when only some of those jobs had been changed; ask again"))};
    }
    result.update({{"matched", scan.jobs.size()},
                   {"changed", changed},
                   {"next", scan.next ? Json(*scan.next) : Json{}}});
    Reply reply = json_reply(result);
    if (receipt) receipt->keep(reply);
    return reply;
  }

  store::Scan scan;
  std::function<std::size_t(const Call&, store::JobIds&)> change_some;  // returns how many it changed
  Json result = Json::object();
  std::optional<Receipt> receipt;
  bool awaits_revivals = false;  // the reply waits until the jobs that failed with these are back too
  std::size_t reached = 0;
  std::size_t changed = 0;
};

// A resumable handler that cancels the selected jobs, and deletes each once it has ended. It gives up on any
// that takes too long to stop.
struct Deleting {
  static constexpr Duration patience = std::chrono::seconds{15};

  Result operator()(Call& call) {
    store::JobIds to_cancel = store::JobIds{left}.subspan(cancelled);
    if (!to_cancel.empty()) call.service.cancel(to_cancel, call.caller());
    cancelled = left.size() - to_cancel.size();
    const std::size_t before = left.size();
    if (to_cancel.empty()) {
      const std::map<JobId, State> states = call.service.lookup().states(left);
      std::erase_if(left, [&](JobId id) { return !states.contains(id) || states.at(id) == State::staged; });
      call.service.delete_ended(left);
      cancelled = left.size();
    }
    const bool may_wait = call.service.options().serving && call.service.now().steady < began + patience;
    const bool is_stuck = to_cancel.empty() && left.size() == before;
    if (!left.empty() && (!is_stuck || may_wait || ++idle_turns < 10)) {
      const Duration pause = is_stuck ? std::chrono::milliseconds{20} : Duration{};
      return Step{
          std::move(*this), pause,
          reply_to(Refusal(Fault::no_answer,
                           "the queue failed when only some of those jobs had been deleted; ask again"))};
    }
    return json_reply(
        {{"matched", matched}, {"changed", matched - left.size()}, {"next", next ? Json(*next) : Json{}}});
  }

  std::vector<JobId> left;  // newest first, as for a cancel
  std::size_t matched = 0;
  std::optional<JobId> next;
  Time began;
  std::size_t cancelled = 0;
  int idle_turns = 0;
};

// Returns the jobs' states, or only the first job's if that is unfinished, which is the usual case.
std::map<JobId, State> states_to_await(const Call& call, store::JobIds ids) {
  std::map<JobId, State> first =
      call.service.lookup().states(ids.first(std::min<std::size_t>(ids.size(), 1)));
  if (first.empty() || (first.begin()->second != State::staged && !job::is_final(first.begin()->second)))
    return first;
  return call.service.lookup().states(ids);
}

}  // namespace

// The newest jobs are cancelled first. Otherwise cancelling a dependency would mark them as failed.
Result cancel_jobs(Call& call) {
  store::Scan scan = select(call, {call.input, {"ids", "user", "batch", "handler", "label", "after"}});
  std::ranges::reverse(scan.jobs);
  const auto cancel_some = [](const Call& step, store::JobIds& ids) {
    return step.service.cancel(ids, step.caller());
  };
  return Changing{std::move(scan), cancel_some}(call);
}

Result boost_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "handler", "label", "after", "priority"}};
  store::Scan scan = select(call, fields);
  std::optional<std::int64_t> priority =
      fields.whole("priority", -limits::max_priority, limits::max_priority);
  if (!priority && !scan.jobs.empty())
    priority = std::min(call.service.lookup().top_priority(scan.jobs).value_or(0) + 1, limits::max_priority);
  if (priority && !call.caller().is_admin())
    call.service.rules().guard_priority(*priority, call.service.configuration().open_labels());
  const auto boost_some = [priority](const Call& step, store::JobIds& ids) {
    return step.service.boost(ids, priority.value_or(0));
  };
  return Changing{std::move(scan), boost_some, {{"priority", priority ? Json(*priority) : Json{}}}}(call);
}

Result retry_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "handler", "label", "after", "cancelled"}};
  const Receipt receipt{call};
  if (std::optional<Reply> earlier = receipt.earlier_reply()) return std::move(*earlier);
  const bool also_cancelled = fields.has("ids") || fields.flag("cancelled");
  const auto retry = [=](const Call& step, store::JobIds& ids) {
    return step.service.retry(ids, also_cancelled, step.caller());
  };
  return Changing{select(call, fields), retry, Json::object(), receipt, true}(call);
}

Result requeue_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "handler", "label", "after"}};
  const Receipt receipt{call};
  if (std::optional<Reply> earlier = receipt.earlier_reply()) return std::move(*earlier);
  const auto requeue = [](const Call& step, store::JobIds& ids) {
    return step.service.requeue(ids, step.caller());
  };
  return Changing{select(call, fields), requeue, Json::object(), receipt}(call);
}

Result signal_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "handler", "label", "after", "signal", "all"}};
  const Json* given = fields.find("signal");
  const std::optional<int> number =
      os::signal_named(given != nullptr && given->is_number() ? given->dump() : fields.required("signal"));
  if (!number) refuse_field("signal", "is unknown; write a name like USR1, or its number");
  const Receipt receipt{call};
  if (std::optional<Reply> earlier = receipt.earlier_reply()) return std::move(*earlier);
  const auto send = [signal = job::Signal{*number, fields.flag("all")}](
                        const Call& step, store::JobIds& ids) { return step.service.signal(ids, signal); };
  return Changing{select(call, fields), send, Json::object(), receipt}(call);
}

Result delete_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "handler", "label", "after"}};
  const store::Scan scan = select(call, fields);
  if (fields.has("user") && !fields.has("batch") && !fields.has("after") && contents_from(fields).is_any())
    remove_schedules_of(call, fields.required("user"));
  return Deleting{
      {scan.jobs.rbegin(), scan.jobs.rend()}, scan.jobs.size(), scan.next, call.service.now().steady}(call);
}

// Counts the jobs that have ended, oldest first, and stops or waits at the first that has not.
Result await_jobs(Call& call) {
  const Fields fields{call.input, {"ids", "user", "batch", "handler", "label", "after", "wait"}};
  store::Scan scan = select(call, fields);
  JobId passed{fields.whole("after", 0, limits::max_whole).value_or(0)};
  Json counts{{"done", 0}, {"failed", 0}, {"cancelled", 0}};
  for (const auto& [id, state] : states_to_await(call, scan.jobs)) {
    if (state == State::staged || job::is_final(state)) {
      if (state != State::staged) counts[name_of(state)] = counts[name_of(state)].get<int>() + 1;
      passed = id;
      continue;
    }
    const Duration wait = fields.duration("wait", limits::max_long_poll).value_or(Duration{});
    if (id == scan.jobs.front() && wait > Duration::zero() && !call.out_of_time &&
        call.service.options().serving)
      return Later{wait};
    scan.next = passed;
    break;
  }
  counts["next"] = scan.next ? Json(*scan.next) : Json{};
  return json_reply(counts);
}

}  // namespace fairfeed::api
