// The feeder's side of the slots, which hands jobs to worker processes on this machine.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <vector>

#include "feeder/outlet.h"
#include "job/executor.h"
#include "os/descriptor.h"
#include "slots/lookahead.h"
#include "slots/segment.h"

namespace fairfeed::slots {

/// Returns the path of the socket that workers connect to, in a queue's folder.
inline std::filesystem::path socket_in(const std::filesystem::path& queue) { return queue / "slots.sock"; }

/// Each worker holds a connection to the outlet's socket. It passes the shared memory to the worker, wakes
/// whichever side is asleep, and closes when either side dies. No job passes through it.
class SlotOutlet final : public feeder::Outlet, public job::Executor {
 public:
  /// The caller must be the queue's only feeder. Destroying the outlet dismisses the workers.
  SlotOutlet(const std::filesystem::path& queue, std::size_t slots);
  SlotOutlet(const SlotOutlet&) = delete;
  SlotOutlet& operator=(const SlotOutlet&) = delete;
  ~SlotOutlet() override;

  std::vector<job::Outcome> collect() override;
  [[nodiscard]] std::size_t room() const override;
  void hand_over(std::span<job::Launch> launches) override { start(launches); }
  void start(std::span<job::Launch> launches) override;
  void interrupt(job::JobId job, job::Stop how) override;

  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override;
  void after_sleep(std::span<const pollfd> events) override;

  /// Takes back the jobs that have not started, so that they are chosen anew.
  void withdraw() { segment_.withdraw_all(); }

  /// Takes back the jobs that have not started, and asks for no more.
  void stop();
  void resume() { stopped_ = false; }

  /// Disconnects every worker, and reports their jobs as interrupted. Call `stop` first.
  void dismiss_all();

  /// Returns the number of workers, except those that still hold a job long after its timeout.
  [[nodiscard]] std::size_t workers() const override {
    return workers_ - std::min(workers_, abandoned_.size());
  }
  [[nodiscard]] std::size_t out() const { return out_.size(); }

 private:
  struct Timed {
    core::Duration timeout{};
    core::Duration grace{};
    std::optional<os::Clock::time_point> seen_running;
  };

  void check_timeouts();
  void wake_stopped_workers();
  void nudge(std::optional<WorkerId> worker);
  void admit();
  void dismiss(WorkerId worker);
  void wake_workers();
  [[nodiscard]] std::optional<os::Clock::time_point> stall_time() const;

  std::filesystem::path socket_path_;
  Segment segment_;
  os::Descriptor listener_;
  std::vector<os::Descriptor> sockets_;  // by WorkerId; an empty one is free
  std::size_t workers_ = 0;
  std::vector<SlotId> free_;
  std::vector<SlotId> out_;
  std::vector<SlotId> abandoned_;     // reported as timed out, and still held by their workers
  std::vector<job::Outcome> unsent_;  // outcomes made by the outlet itself, for the next collect
  std::vector<Timed> timed_;          // by SlotId
  os::Clock::time_point next_timeout_check_ = os::Clock::time_point::max();
  os::Clock::time_point next_waking_;
  Lookahead lookahead_;
  os::Clock::time_point last_collect_;
  os::Clock::time_point last_progress_;
  bool flowing_ = false;  // the last collect found something
  bool stopped_ = false;
};

}  // namespace fairfeed::slots
