#include "cli/drain.h"

#include <algorithm>
#include <csignal>
#include <memory>
#include <optional>

#include "cli/bars.h"
#include "cli/exit_code.h"
#include "core/limits.h"
#include "policy/build.h"
#include "slots/board.h"
#include "store/run/queue_source.h"
#include "store/run/tally.h"
#include "worker/pool.h"

namespace fairfeed::cli {
namespace {

using os::Clock;

// No shell command is quick enough to need more than this many chosen ahead.
constexpr std::size_t spare_slots = 64;

// A job that is chosen ahead counts as running, which such a policy heeds. One worker must run the jobs in
// exactly the order that the simulator predicts.
std::size_t slots_for(const RunOptions& options) {
  return options.workers == 1 && options.policy.spec.depends_on_timing() ? 1 : options.workers + spare_slots;
}

core::Time now() { return std::chrono::floor<core::Duration>(Clock::now()); }

worker::PoolOptions pool_options(const std::filesystem::path& folder, const RunOptions& options,
                                 std::int64_t jobs, bool bars) {
  worker::PoolOptions pool{.arguments = {"fairfeed", worker_command, "--queue=" + folder.string()},
                           .size = std::min(options.workers, static_cast<std::size_t>(jobs)),
                           .output_to_stderr = options.flags.json};
  if (bars) pool.arguments.emplace_back("--under-bars");
  return pool;
}

class Drain {
 public:
  Drain(store::Database& queue, const std::filesystem::path& folder, const RunOptions& options,
        os::Signals& signals)
      : signals_(signals),
        bars_(Bars::wanted(options) ? std::make_unique<Bars>(options, folder, store::count_users(queue))
                                    : nullptr),
        source_(queue, options.policy.spec.basis()),
        board_(folder, slots_for(options)),
        pool_(pool_options(folder, options, store::count_waiting(queue, limits::max_workers),
                           bars_ != nullptr)),
        feeder_(policy::build(options.policy.spec), source_, board_, now(),
                {.on_result = [this](const feeder::Result& result) {
                  if (bars_) bars_->count(result.user, result);
                }}) {}

  Drained run() {
    while (stopped_with_ == 0 ? !feeder_.drained() : feeder_.out() > 0) {
      pool_.grow();
      board_.wait(next_wake(), signals_.fd());
      while (const std::optional<int> signal = signals_.take()) handle(*signal);
      if (kill_at_ && Clock::now() >= *kill_at_) kill_workers();
      feeder_.turn(now());
    }
    feeder_.checkpoint();
    return {stopped_with_, feeder_.counts()};
  }

 private:
  Clock::time_point next_wake() {
    if (pool_.is_short()) return {};
    const Clock::time_point frame = bars_ ? bars_->draw() : Clock::time_point::max();
    return std::min({Clock::time_point{feeder_.next_timer()}, frame, kill_at_.value_or(frame)});
  }

  void handle(int signal) {
    if (signal == SIGCHLD) {
      if (!pool_.reap() && stopped_with_ == 0) stop(exit_cannot_go_on);
    } else if (stopped_with_ == 0) {
      stop(exit_after_signal(signal));
    } else {
      kill_workers();
    }
  }

  // The workers have the grace to end their jobs, and a little more to write what those said.
  void stop(int exit_code) {
    stopped_with_ = exit_code;
    board_.stop();
    pool_.stop(SIGTERM);
    kill_at_ = Clock::now() + limits::kill_grace + std::chrono::seconds{1};
  }

  // A worker that is not of the pool cannot be killed, so its job is given up.
  void kill_workers() {
    pool_.kill();
    board_.dismiss_all();
    kill_at_.reset();
  }

  os::Signals& signals_;
  std::unique_ptr<Bars> bars_;
  store::QueueSource source_;
  slots::Board board_;
  worker::Pool pool_;
  feeder::Feeder feeder_;
  int stopped_with_ = 0;
  std::optional<Clock::time_point> kill_at_;
};

}  // namespace

Drained drain(store::Database& queue, const std::filesystem::path& folder, const RunOptions& options,
              os::Signals& signals) {
  return Drain{queue, folder, options, signals}.run();
}

}  // namespace fairfeed::cli
