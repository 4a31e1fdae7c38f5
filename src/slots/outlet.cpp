#include "slots/outlet.h"

#include <algorithm>
#include <limits>
#include <system_error>
#include <utility>

#include "core/limits.h"
#include "job/codec.h"
#include "os/local_socket.h"

namespace fairfeed::slots {
namespace {

using job::Ending;
using os::Clock;

constexpr int horizons_to_stall = 10;
constexpr std::chrono::milliseconds look_for_starts_every{250};
constexpr std::chrono::seconds wake_stopped_every{3};

core::Duration since(Clock::time_point then) {
  return std::chrono::floor<core::Duration>(Clock::now() - then);
}

}  // namespace

SlotOutlet::SlotOutlet(const std::filesystem::path& queue, std::size_t slots)
    : socket_path_(socket_in(queue)), segment_(slots), listener_(os::listen_at(socket_path_)), timed_(slots) {
  while (slots-- > 0) free_.push_back(static_cast<SlotId>(slots));
}

SlotOutlet::~SlotOutlet() {
  std::error_code ignored;
  std::filesystem::remove(socket_path_, ignored);
}

std::vector<job::Outcome> SlotOutlet::collect() {
  last_collect_ = Clock::now();
  const auto done = [&](SlotId slot) { return segment_.is_done(slot); };
  if (const auto stall = stall_time(); stall && last_collect_ >= *stall && std::ranges::none_of(out_, done)) {
    lookahead_.saw_runtime(since(last_progress_));
    segment_.withdraw_all();
  }

  if (last_collect_ >= next_timeout_check_) check_timeouts();
  if (last_collect_ >= next_waking_) wake_stopped_workers();
  std::erase_if(abandoned_, [&](SlotId slot) {
    if (!done(slot)) return false;
    segment_.release(free_.emplace_back(slot));
    return true;
  });

  std::vector<job::Outcome> outcomes = std::exchange(unsent_, {});
  core::Duration runtime{};
  std::erase_if(out_, [&](SlotId slot) {
    if (!done(slot)) return false;
    runtime += outcomes.emplace_back(segment_.release(slot)).runtime;
    free_.push_back(slot);
    return true;
  });
  flowing_ = !outcomes.empty();
  if (flowing_) {
    lookahead_.saw_runtime(runtime / std::ssize(outcomes));
    last_progress_ = last_collect_;
  }
  return outcomes;
}

std::size_t SlotOutlet::room() const {
  const std::size_t wanted = stopped_ ? 0 : workers() + lookahead_.jobs(workers());
  return std::min(wanted - std::min(wanted, out_.size()), free_.size());
}

void SlotOutlet::start(std::span<job::Launch> launches) {
  if (launches.empty()) return;
  lookahead_.saw_commit(since(last_collect_));
  last_progress_ = Clock::now();
  for (job::Launch& launch : launches) {
    std::string details = job::encode_slot_details(launch);
    JobView job{launch.id,      launch.work.user,    launch.work.command,
                launch.attempt, launch.work.timeout, details};
    if (!Segment::fits(job)) {  // it is better run without its labels as variables than not at all
      launch.work.labels.clear();
      job.details = details = job::encode_slot_details(launch);
    }
    if (!Segment::fits(job)) {
      unsent_.push_back({.job = launch.job,
                         .attempt = launch.attempt,
                         .code = job::cannot_run,
                         .is_final = true,
                         .reason = "it is too long to hand to a worker; put its data in a file"});
      continue;
    }
    timed_[static_cast<std::size_t>(free_.back())] = {job.timeout, launch.work.grace};
    if (job.timeout > core::Duration::zero())
      next_timeout_check_ = std::min(next_timeout_check_, last_progress_ + look_for_starts_every);
    segment_.post(free_.back(), launch.job, job);
    out_.push_back(free_.back());
    free_.pop_back();
  }
  wake_workers();
}

// While quick jobs are flowing, the feeder sleeps until half of the ready ones are taken, so that one commit
// carries many outcomes. Otherwise it wakes for each job that ends.
//
// The feeder sets its flag and then checks the slots. A worker ends a job and then checks the flag. All four
// steps are sequentially consistent, so at least one side sees the other.
Clock::time_point SlotOutlet::before_sleep(std::vector<pollfd>& events) {
  for (const os::Descriptor& socket : sockets_) events.push_back({socket.get(), POLLIN, 0});
  events.push_back({listener_.get(), POLLIN, 0});

  Clock::time_point deadline =
      out_.empty() ? next_timeout_check_ : std::min(next_timeout_check_, next_waking_);
  const std::size_t backlog = segment_.backlog();
  const std::size_t half = (out_.size() - std::min(out_.size(), workers_)) / 2;
  const bool batching = flowing_ && half > 0 && backlog > half;
  if (batching) deadline = std::min(deadline, Clock::now() + lookahead_.horizon());
  if (const auto stall = stall_time()) deadline = std::min(deadline, *stall);

  const std::uint32_t wants =
      batching ? static_cast<std::uint32_t>(half + 1) : std::numeric_limits<std::uint32_t>::max();
  segment_.bells().feeder_wants = wants;
  const auto done = [&](SlotId slot) { return segment_.is_done(slot); };
  const bool due = !unsent_.empty() || std::ranges::any_of(abandoned_, done) ||
                   (segment_.backlog() < wants && std::ranges::any_of(out_, done));
  return due ? Clock::time_point{} : deadline;
}

void SlotOutlet::after_sleep(std::span<const pollfd> events) {
  segment_.bells().feeder_wants = 0;
  for (std::size_t worker = 0; worker + 1 < events.size(); ++worker) {
    if (events[worker].revents != 0 && !os::answer(sockets_[worker])) dismiss(static_cast<WorkerId>(worker));
  }
  if (events.back().revents != 0) admit();
}

void SlotOutlet::interrupt(job::JobId job, job::Stop how) {
  for (const SlotId slot : out_) nudge(segment_.ask_to_stop(slot, job, how));
}

void SlotOutlet::stop() {
  stopped_ = true;
  segment_.withdraw_all();
}

void SlotOutlet::dismiss_all() {
  for (std::size_t worker = 0; worker < sockets_.size(); ++worker) {
    if (sockets_[worker]) dismiss(static_cast<WorkerId>(worker));
  }
}

// The worker enforces a job's timeout, so an overdue worker is first woken, in case a signal has stopped it.
// If it still sends no outcome within the grace period, the job is reported as timed out.
void SlotOutlet::check_timeouts() {
  const Clock::time_point now = Clock::now();
  next_timeout_check_ = Clock::time_point::max();
  std::erase_if(out_, [&](SlotId slot) {
    auto& [timeout, grace, seen_running] = timed_[static_cast<std::size_t>(slot)];
    if (timeout == core::Duration::zero()) return false;
    const bool is_running = segment_.is_running(slot);
    if (is_running && !seen_running) seen_running = now;
    const Clock::time_point due = seen_running ? *seen_running + timeout : now;
    if (is_running && now >= due) nudge(segment_.taker_of(slot));
    next_timeout_check_ = std::min(next_timeout_check_, std::max(due, now + look_for_starts_every));
    if (!is_running || now < due + grace + limits::report_patience) return false;
    unsent_.push_back(segment_.overdue_outcome(slot, since(seen_running.value_or(now))));
    abandoned_.push_back(slot);
    return true;
  });
}

// A worker that has been stopped by a signal would otherwise keep its job for ever.
void SlotOutlet::wake_stopped_workers() {
  next_waking_ = Clock::now() + wake_stopped_every;
  for (const SlotId slot : out_) {
    if (segment_.is_running(slot)) nudge(segment_.taker_of(slot));
  }
}

void SlotOutlet::nudge(std::optional<WorkerId> worker) {
  if (!worker || static_cast<std::size_t>(*worker) >= sockets_.size()) return;
  os::ring(sockets_[static_cast<std::size_t>(*worker)]);
  os::continue_peer(sockets_[static_cast<std::size_t>(*worker)]);
}

void SlotOutlet::admit() {
  while (os::Descriptor socket = os::accept_own(listener_)) {
    const auto worker =
        static_cast<std::size_t>(std::ranges::find_if(sockets_, std::logical_not{}) - sockets_.begin());
    if (worker == limits::max_workers) continue;
    segment_.bells().worker_sleeps[worker] = 0;
    if (!os::send_parcel(socket, static_cast<std::uint32_t>(worker), segment_.file())) continue;
    if (worker == sockets_.size()) sockets_.emplace_back();
    sockets_[worker] = std::move(socket);
    ++workers_;
  }
}

void SlotOutlet::dismiss(WorkerId worker) {
  sockets_[static_cast<std::size_t>(worker)].close();
  --workers_;
  for (const SlotId slot : abandoned_) {
    if (segment_.taker_of(slot) == worker) segment_.finish(slot, Ending::lost, 0, {});
  }
  for (const SlotId slot : out_) {
    if (segment_.taker_of(slot) != worker) continue;
    const job::WallTime now = job::wall_now();
    const core::Duration runtime = std::max(now - segment_.started(slot).value_or(now), core::Duration{});
    segment_.finish(slot, stopped_ ? Ending::interrupted : Ending::lost, 0, runtime);
  }
  wake_workers();  // it may have been woken for a job, and died before it took it
}

void SlotOutlet::wake_workers() {
  const std::span<std::atomic<std::uint8_t>> sleeps = segment_.bells().worker_sleeps;
  std::size_t needed = segment_.backlog();
  for (std::size_t worker = 0; worker < sockets_.size() && needed > 0; ++worker) {
    if (!sockets_[worker] || sleeps[worker] == 0 || sleeps[worker].exchange(0) == 0) continue;
    os::ring(sockets_[worker]);
    --needed;
  }
}

// Returns when to take back the jobs that no worker has started. They were chosen early because jobs were
// quick. If none has ended by this time, that no longer holds, and they should be chosen again later.
std::optional<Clock::time_point> SlotOutlet::stall_time() const {
  if (out_.size() <= workers()) return std::nullopt;
  return last_progress_ + horizons_to_stall * lookahead_.horizon();
}

}  // namespace fairfeed::slots
