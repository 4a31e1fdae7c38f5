// The guard is a worker's parent process. If either of the two dies, the other kills the job's processes.
#pragma once

#include <csignal>

namespace fairfeed::worker {

/// Tells a guard or its worker to kill the job at once, and exit. A worker gets it when its guard dies.
inline constexpr int abort_signal = SIGHUP;

/// Tells a guard or its worker to finish the job that it has, if any, and then exit. Sent to `serve` or
/// `work`, it makes them exit at once, and leave their jobs running for their successor.
inline constexpr int leave_signal = SIGUSR1;

/// Forks, and returns in the child, which is the worker. The parent stays as its guard: it forwards signals,
/// resumes the worker if it is suspended, and when the worker ends, kills what is left of its job and exits.
///
/// Connect to the feeder first. The guard then holds the connection too, so a dead worker's job is reported
/// as lost only when all its processes are gone.
void fork_under_guard();

}  // namespace fairfeed::worker
