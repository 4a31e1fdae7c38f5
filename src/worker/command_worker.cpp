#include "worker/command_worker.h"

#include <sys/prctl.h>

#include <csignal>

#include "os/signals.h"
#include "slots/seat.h"
#include "worker/attempt.h"

namespace fairfeed::worker {

void run_commands(const std::filesystem::path& queue, bool under_bars) {
  os::Signals signals{{SIGCHLD, SIGTERM, SIGINT}};
  if (::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) os::throw_errno("cannot adopt the jobs' processes");
  Output output{queue, under_bars};
  slots::Seat seat{queue};
  Shell shell;  // destroyed first, so that a job is dead before its seat is seen to be empty

  while (const std::optional<slots::JobView> job = seat.take()) {
    try {
      const Outcome outcome = run_attempt(*job, {}, seat, shell, output, signals);
      const core::Duration runtime = seat.age();
      output.flush();
      seat.finish(outcome.ending, outcome.code, runtime);
      if (outcome.told_to_stop) return;
    } catch (...) {
      shell = Shell{};  // closing the old tripwire ends the job's group
      seat.finish(feeder::Ending::interrupted, 0, seat.age());
      throw;
    }
  }
}

}  // namespace fairfeed::worker
