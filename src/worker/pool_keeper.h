// Manages the worker processes of `run`, `serve` or `work`, and shuts them down in stages on signals.
#pragma once

#include <memory>

#include "os/signals.h"
#include "os/wait.h"
#include "worker/pool.h"

namespace fairfeed::worker {

/// While its owner sleeps on it, it keeps the pool full. Each signal to stop moves it on to the next phase.
class PoolKeeper final : public os::Waitable {
 public:
  enum class Phase : std::uint8_t {
    working,
    draining,  ///< The owner should start no more jobs, and let the running ones finish.
    stopping,  ///< The jobs have been told to end, and are in their grace period.
    overdue,   ///< The grace period is over, and the owner should give up on the jobs.
    leaving,   ///< The owner should exit at once, and leave the jobs running.
  };
  enum class Manner : std::uint8_t {
    drains,
    drains_quietly,  ///< It drains without a message, as suits a worker that a server started.
    gives_back,      ///< It skips draining, and takes no notice of further signals.
    stops_at_once,   ///< It skips draining, and also stops if a worker process exits with an error.
  };

  PoolKeeper(os::Signals& signals, Manner manner) : signals_(signals), manner_(manner) {}

  /// Starts a new pool, after destroying any earlier one.
  void start(PoolOptions options) { pool_ = std::make_unique<Pool>(std::move(options)); }
  [[nodiscard]] Pool& pool() { return *pool_; }

  /// Tells the jobs to end.
  void stop();

  [[nodiscard]] Phase phase() const { return phase_; }
  /// Returns the first signal to stop that it received, or zero.
  [[nodiscard]] int first_signal() const { return first_signal_; }

  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override;
  void after_sleep(std::span<const pollfd> events) override;

 private:
  void heed(int signal);

  os::Signals& signals_;
  Manner manner_;
  std::unique_ptr<Pool> pool_ = std::make_unique<Pool>(PoolOptions{.size = 0});
  Phase phase_ = Phase::working;
  int first_signal_ = 0;
  os::Clock::time_point grace_ends_ = os::Clock::time_point::max();
};

}  // namespace fairfeed::worker
