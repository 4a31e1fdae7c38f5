// Signals and kills this process's descendants, even those that escaped by setsid or a double fork.
#pragma once

#include <chrono>
#include <cstdint>

namespace fairfeed::os {

/// Makes this process the parent of any descendant whose own parent ends. From then on it has descendants
/// only while it has children. A fork does not inherit this.
void adopt_orphans();

/// Sends `signal` to every descendant. Returns false if some are alive and this account may signal none of
/// them, as when they were started by sudo.
bool signal_descendants(int signal);

struct Load {
  std::chrono::microseconds cpu_time{};  ///< This includes that of the children that they have reaped.
  std::int64_t memory = 0;               ///< The bytes that are resident, counting shared pages once.
};

/// Measures the descendants that have not been reaped. Telling which pages they share is slow, so it is done
/// only if their memory would otherwise come to more than `exact_above`.
Load load_of_descendants(std::int64_t exact_above);

/// Kills every descendant that this account may signal, and waits until they are gone. SIGCHLD must be
/// blocked.
void kill_descendants();

}  // namespace fairfeed::os
