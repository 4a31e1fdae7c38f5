// Signals and kills this process's descendants, even those that escaped by setsid or a double fork.
#pragma once

namespace fairfeed::os {

/// Makes this process the parent of any descendant whose own parent ends. From then on it has descendants
/// only while it has children. A fork does not inherit this.
void adopt_orphans();

/// Sends `signal` to every descendant. Returns false if some are alive and this account may signal none of
/// them, as when they were started by sudo.
bool signal_descendants(int signal);

/// Kills every descendant that this account may signal, and waits until they are gone. SIGCHLD must be
/// blocked.
void kill_descendants();

}  // namespace fairfeed::os
