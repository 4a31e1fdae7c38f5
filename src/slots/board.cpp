#include "slots/board.h"

#include <algorithm>
#include <limits>
#include <system_error>
#include <utility>

#include "core/limits.h"
#include "os/local_socket.h"

namespace fairfeed::slots {
namespace {

using feeder::Ending;
using os::Clock;

constexpr int horizons_to_stall = 10;
constexpr std::chrono::milliseconds look_for_starts_every{250};
constexpr std::chrono::seconds wake_stopped_every{3};

core::Duration since(Clock::time_point then) {
  return std::chrono::floor<core::Duration>(Clock::now() - then);
}

}  // namespace

Board::Board(const std::filesystem::path& queue, std::size_t slots)
    : socket_path_(socket_in(queue)), segment_(slots), listener_(os::listen_at(socket_path_)), timed_(slots) {
  while (slots-- > 0) free_.push_back(static_cast<SlotId>(slots));
}

Board::~Board() {
  std::error_code ignored;
  std::filesystem::remove(socket_path_, ignored);
}

std::vector<feeder::Report> Board::collect() {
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

  std::vector<feeder::Report> reports = std::exchange(unsent_, {});
  core::Duration runtime{};
  std::erase_if(out_, [&](SlotId slot) {
    if (!done(slot)) return false;
    runtime += reports.emplace_back(segment_.release(slot)).runtime;
    free_.push_back(slot);
    return true;
  });
  flowing_ = !reports.empty();
  if (flowing_) {
    lookahead_.saw_runtime(runtime / std::ssize(reports));
    last_progress_ = last_collect_;
  }
  return reports;
}

std::size_t Board::room() const {
  const std::size_t wanted = stopped_ ? 0 : workers() + lookahead_.jobs(workers());
  return std::min(wanted - std::min(wanted, out_.size()), free_.size());
}

void Board::hand_over(std::span<const feeder::Assignment> assignments) {
  if (assignments.empty()) return;
  lookahead_.saw_commit(since(last_collect_));
  last_progress_ = Clock::now();
  for (const feeder::Assignment& assignment : assignments) {
    if (!Segment::fits(assignment)) {
      unsent_.push_back({.job = assignment.job,
                         .attempt = assignment.attempt,
                         .code = feeder::cannot_run,
                         .is_final = true,
                         .reason = "it is too long to hand to a worker; put its data in a file"});
      continue;
    }
    timed_[static_cast<std::size_t>(free_.back())] = {assignment.timeout};
    if (assignment.timeout > core::Duration::zero())
      next_timeout_check_ = std::min(next_timeout_check_, last_progress_ + look_for_starts_every);
    segment_.post(free_.back(), assignment);
    out_.push_back(free_.back());
    free_.pop_back();
  }
  wake_workers();
}

// While quick jobs flow, the feeder sleeps until half of them are gone, so that one commit carries many.
// Otherwise it wants to hear of each.
//
// It raises its flag and then looks at the slots; a worker ends a job and then looks at the flag. Both are
// sequentially consistent, so at least one of them sees the other.
Clock::time_point Board::before_sleep(std::vector<pollfd>& events) {
  for (const os::Descriptor& seat : seats_) events.push_back({seat.get(), POLLIN, 0});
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

void Board::after_sleep(std::span<const pollfd> events) {
  segment_.bells().feeder_wants = 0;
  for (std::size_t seat = 0; seat + 1 < events.size(); ++seat) {
    if (events[seat].revents != 0 && !os::answer(seats_[seat])) dismiss(static_cast<SeatId>(seat));
  }
  if (events.back().revents != 0) admit();
}

void Board::wait(Clock::time_point deadline, int other_fd) {
  std::vector<pollfd> events{{other_fd, POLLIN, 0}};
  deadline = std::min(deadline, before_sleep(events));
  os::wait_for(events, deadline);
  after_sleep(std::span{events}.subspan(1));
}

void Board::interrupt(feeder::JobId job) {
  for (const SlotId slot : out_) nudge(segment_.ask_to_stop(slot, job));
}

void Board::stop() {
  stopped_ = true;
  segment_.withdraw_all();
}

void Board::dismiss_all() {
  for (std::size_t seat = 0; seat < seats_.size(); ++seat) {
    if (seats_[seat]) dismiss(static_cast<SeatId>(seat));
  }
}

// Keeping a timeout is the worker's task, so it is first woken, in case it has been stopped. One that still
// does not report loses the job.
void Board::check_timeouts() {
  const Clock::time_point now = Clock::now();
  next_timeout_check_ = Clock::time_point::max();
  std::erase_if(out_, [&](SlotId slot) {
    auto& [timeout, seen_running] = timed_[static_cast<std::size_t>(slot)];
    if (timeout == core::Duration::zero()) return false;
    const bool is_running = segment_.is_running(slot);
    if (is_running && !seen_running) seen_running = now;
    const Clock::time_point due = seen_running ? *seen_running + timeout : now;
    if (is_running && now >= due) nudge(segment_.taker_of(slot));
    next_timeout_check_ = std::min(next_timeout_check_, std::max(due, now + look_for_starts_every));
    if (!is_running || now < due + limits::timeout_grace) return false;
    unsent_.push_back(segment_.overdue_report(slot, since(seen_running.value_or(now))));
    abandoned_.push_back(slot);
    return true;
  });
}

// A worker that has been stopped by a signal would otherwise keep its job for ever.
void Board::wake_stopped_workers() {
  next_waking_ = Clock::now() + wake_stopped_every;
  for (const SlotId slot : out_) {
    if (segment_.is_running(slot)) nudge(segment_.taker_of(slot));
  }
}

void Board::nudge(std::optional<SeatId> seat) {
  if (!seat || static_cast<std::size_t>(*seat) >= seats_.size()) return;
  os::ring(seats_[static_cast<std::size_t>(*seat)]);
  os::continue_peer(seats_[static_cast<std::size_t>(*seat)]);
}

void Board::admit() {
  while (os::Descriptor socket = os::accept_own(listener_)) {
    const auto seat =
        static_cast<std::size_t>(std::ranges::find_if(seats_, std::logical_not{}) - seats_.begin());
    if (seat == limits::max_workers) continue;
    segment_.bells().seat_sleeps[seat] = 0;
    if (!os::send_parcel(socket, static_cast<std::uint32_t>(seat), segment_.file())) continue;
    if (seat == seats_.size()) seats_.emplace_back();
    seats_[seat] = std::move(socket);
    ++workers_;
  }
}

void Board::dismiss(SeatId seat) {
  seats_[static_cast<std::size_t>(seat)].close();
  --workers_;
  for (const SlotId slot : abandoned_) {
    if (segment_.taker_of(slot) == seat) segment_.finish(slot, Ending::lost, 0, {});
  }
  for (const SlotId slot : out_) {
    if (segment_.taker_of(slot) != seat) continue;
    const feeder::WallTime now = feeder::wall_now();
    const core::Duration runtime = std::max(now - segment_.started(slot).value_or(now), core::Duration{});
    segment_.finish(slot, stopped_ ? Ending::interrupted : Ending::lost, 0, runtime);
  }
  wake_workers();  // it may have been woken for a job, and died before it took it
}

void Board::wake_workers() {
  const std::span<std::atomic<std::uint8_t>> sleeps = segment_.bells().seat_sleeps;
  std::size_t needed = segment_.backlog();
  for (std::size_t seat = 0; seat < seats_.size() && needed > 0; ++seat) {
    if (!seats_[seat] || sleeps[seat] == 0 || sleeps[seat].exchange(0) == 0) continue;
    os::ring(seats_[seat]);
    --needed;
  }
}

// Jobs were chosen ahead because they were quick. If none has ended by this time they are not, and those that
// no worker is free for go back, to be chosen late.
std::optional<Clock::time_point> Board::stall_time() const {
  if (out_.size() <= workers()) return std::nullopt;
  return last_progress_ + horizons_to_stall * lookahead_.horizon();
}

}  // namespace fairfeed::slots
