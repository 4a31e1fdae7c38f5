#include "worker/command_worker.h"

#include "os/descendants.h"
#include "slots/seat.h"
#include "worker/attempt.h"
#include "worker/guard.h"

namespace fairfeed::worker {

void run_commands(const std::filesystem::path& queue, bool under_bars) {
  slots::Seat seat{queue};
  fork_under_guard();
  os::Signals signals = watch_worker_signals();
  Output output{queue, under_bars};
  const Shell shell;

  while (const std::optional<slots::JobView> job = seat.take()) {
    try {
      const Outcome outcome = run_attempt(*job, {}, seat, shell, output, signals);
      const core::Duration runtime = seat.stop_clock();  // a slow reader of the output is no overrun
      output.flush();
      seat.finish(outcome.ending, outcome.code, runtime);
      if (outcome.must_exit) return;
    } catch (...) {
      os::kill_descendants();
      seat.finish(feeder::Ending::interrupted, 0, seat.age());
      throw;
    }
  }
}

}  // namespace fairfeed::worker
