// The signals that end a command early.
#pragma once

#include <csignal>
#include <vector>

#include "cli/exit_code.h"
#include "os/signals.h"

namespace fairfeed::cli {

/// Starts watching the signals that end a command, and SIGCHLD for commands that have workers, and any others
/// given.
inline os::Signals watch_signals(std::vector<int> watched = {}) {
  watched.insert(watched.end(), {SIGCHLD, SIGINT, SIGTERM});
  if (!os::is_ignored(SIGHUP)) watched.push_back(SIGHUP);  // a command under nohup keeps running
  return os::Signals{watched};
}

/// Takes one pending signal, without blocking, and throws Interrupted unless there is none or it is SIGCHLD.
inline void heed(os::Signals& signals) {
  if (const int signal = signals.take().value_or(SIGCHLD); signal != SIGCHLD) throw Interrupted{signal};
}

}  // namespace fairfeed::cli
