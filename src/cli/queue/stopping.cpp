#include "cli/queue/stopping.h"

#include <algorithm>
#include <csignal>

#include "cli/say.h"
#include "core/limits.h"

namespace fairfeed::cli {

void Stopping::heed(os::Signals& signals, worker::Pool& pool) {
  while (const std::optional<int> signal = signals.take()) {
    if (signal == SIGCHLD) {
      pool.reap();
    } else if (!std::exchange(asked_, true)) {
      if (!quietly_) say("fairfeed: finishing the jobs that are running; signal again to stop them");
    } else if (!quietly_ ||
               signal != SIGHUP) {  // a server that dies sends its worker one for each of its threads
      pool.stop(SIGTERM);
      kill_at_ = std::min(kill_at_, os::Clock::now() + limits::kill_grace + std::chrono::seconds{1});
    }
  }
}

}  // namespace fairfeed::cli
