// The signals that end a command early.
#pragma once

#include <csignal>
#include <vector>

#include "cli/exit_code.h"
#include "os/signals.h"

namespace fairfeed::cli {

/// SIGCHLD is watched too, for a command that has workers.
inline os::Signals watch_signals() {
  std::vector<int> watched{SIGCHLD, SIGINT, SIGTERM};
  if (!os::is_ignored(SIGHUP)) watched.push_back(SIGHUP);  // under nohup it carries on
  return os::Signals{watched};
}

/// Throws Interrupted if one has come. It never waits.
inline void heed(os::Signals& signals) {
  if (const int signal = signals.take().value_or(SIGCHLD); signal != SIGCHLD) throw Interrupted{signal};
}

}  // namespace fairfeed::cli
