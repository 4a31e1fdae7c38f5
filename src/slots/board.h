// The feeder's side of the slots: an Outlet to the workers on this machine.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <vector>

#include "feeder/outlet.h"
#include "os/descriptor.h"
#include "slots/lookahead.h"
#include "slots/segment.h"

namespace fairfeed::slots {

/// Where a queue's workers find its Board.
inline std::filesystem::path socket_in(const std::filesystem::path& queue) { return queue / "slots.sock"; }

/// Each worker holds a connection to the board's socket. It brings the worker the segment, wakes whichever
/// side is asleep, and closes when either side dies. No job passes through it.
class Board final : public feeder::Outlet {
 public:
  /// The caller must be the queue's only feeder. Destroying the board dismisses the workers.
  Board(const std::filesystem::path& queue, std::size_t slots);
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  ~Board() override;

  std::vector<feeder::Report> collect() override;
  [[nodiscard]] std::size_t room() const override;
  void hand_over(std::span<const feeder::Assignment> assignments) override;

  /// Sleeps until the feeder has something to do, `deadline` comes, or `other_fd` is readable.
  void wait(os::Clock::time_point deadline, int other_fd = -1);

  /// The two halves of `wait`, for a loop that also waits for other things. The first adds to `events` and
  /// returns the time to wake by; the second is given those same events.
  os::Clock::time_point before_sleep(std::vector<pollfd>& events);
  void after_sleep(std::span<const pollfd> events);

  /// Takes back the jobs that have not started, so that they are chosen anew.
  void withdraw() { segment_.withdraw_all(); }

  /// Asks the worker that has the job to end it.
  void interrupt(feeder::JobId job);

  /// Takes back the jobs that have not started, and asks for no more.
  void stop();

  /// After `stop`: hangs up on every worker, and reports their jobs as interrupted.
  void dismiss_all();

  /// A worker that still holds a job long after its timeout does not count.
  [[nodiscard]] std::size_t workers() const { return workers_ - std::min(workers_, abandoned_.size()); }
  [[nodiscard]] std::size_t out() const { return out_.size(); }

 private:
  struct Timed {
    core::Duration timeout{};
    std::optional<os::Clock::time_point> seen_running;
  };

  void check_timeouts();
  void wake_stopped_workers();
  void nudge(std::optional<SeatId> seat);
  void admit();
  void dismiss(SeatId seat);
  void wake_workers();
  [[nodiscard]] std::optional<os::Clock::time_point> stall_time() const;

  std::filesystem::path socket_path_;
  Segment segment_;
  os::Descriptor listener_;
  std::vector<os::Descriptor> seats_;  // by SeatId; an empty one is free
  std::size_t workers_ = 0;
  std::vector<SlotId> free_;
  std::vector<SlotId> out_;
  std::vector<SlotId> abandoned_;       // reported as timed out, and still held by their workers
  std::vector<feeder::Report> unsent_;  // that no worker has made
  std::vector<Timed> timed_;            // by SlotId
  os::Clock::time_point next_timeout_check_ = os::Clock::time_point::max();
  os::Clock::time_point next_waking_;
  Lookahead lookahead_;
  os::Clock::time_point last_collect_;
  os::Clock::time_point last_progress_;
  bool flowing_ = false;  // the last collect found something
  bool stopped_ = false;
};

}  // namespace fairfeed::slots
