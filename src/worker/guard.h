// The process that stands above a worker, so that nothing of a job outlives either of the two.
#pragma once

#include <csignal>

namespace fairfeed::worker {

/// Tells a guard or its worker to kill the job at once, and exit. Each gets it when its parent dies.
inline constexpr int abort_signal = SIGHUP;

/// Forks, and returns in the child, which is the worker. The parent stays as its guard: it passes signals on,
/// wakes the worker if that is stopped, and when the worker ends kills what is left of its job and exits.
///
/// Take a seat first. The guard then holds the seat too, so a dead worker's job is reported as lost only when
/// all its processes are gone.
void fork_under_guard();

}  // namespace fairfeed::worker
