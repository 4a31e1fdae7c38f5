// The executor of Queue::work, which runs each job by calling a program's own function.
#pragma once

#include <condition_variable>
#include <mutex>

#include "fairfeed/queue.h"
#include "job/executor.h"
#include "os/bell.h"

namespace fairfeed::client {

/// The function runs on the thread that calls `serve`. The agent calls the other methods from its own thread.
class HandlerExecutor final : public job::Executor {
 public:
  /// Calls `handle` for one job after another, until `close`.
  void serve(const std::function<void(const Queue::Lease&)>& handle);
  /// Asks any running job to stop, and makes `serve` return.
  void close();
  /// Ends the agent's sleep. Any thread may call this.
  void wake() { bell_.ring(); }

  [[nodiscard]] std::size_t workers() const override { return 1; }
  void start(std::span<job::Launch> launches) override;
  void interrupt(job::JobId job, job::Stop how) override;
  std::vector<job::Outcome> collect() override;
  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override;
  void after_sleep(std::span<const pollfd> /*events*/) override { bell_.clear(); }

 private:
  os::Bell bell_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<job::Launch> next_;
  std::vector<job::Outcome> outcomes_;
  bool is_closed_ = false;

  // These members describe the latest job. Only the agent's thread changes them.
  job::JobId job_{};
  bool is_running_ = false;
  std::stop_source stop_;
  os::Clock::time_point deadline_ = os::Clock::time_point::max();
};

Queue::Lease lease_of(job::Launch launch);
/// Returns the start of an exception's message, as valid UTF-8.
std::string reason_from(const std::string& message);

}  // namespace fairfeed::client
