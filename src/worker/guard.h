// The guard is a worker's parent process. If either of the two dies, the other kills the job's processes.
#pragma once

#include <csignal>

namespace fairfeed::worker {

/// Tells a guard or its worker to kill the job at once, and exit. Each gets it when its parent dies.
inline constexpr int abort_signal = SIGHUP;

/// Forks, and returns in the child, which is the worker. The parent stays as its guard: it forwards signals,
/// resumes the worker if it is suspended, and when the worker ends, kills what is left of its job and exits.
///
/// Connect to the feeder first. The guard then holds the connection too, so a dead worker's job is reported
/// as lost only when all its processes are gone.
void fork_under_guard();

}  // namespace fairfeed::worker
