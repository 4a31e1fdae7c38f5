// Wires a queue, the feeder, the slots and a pool of workers, and runs them until the queue is empty.
#pragma once

#include <filesystem>
#include <string>

#include "cli/run_options.h"
#include "feeder/feeder.h"
#include "os/signals.h"
#include "store/database.h"

namespace fairfeed::cli {

/// The unlisted command that a worker process is started with.
inline constexpr const char* worker_command = "run-worker";

struct Drained {
  int stopped_with = 0;  ///< the exit code, if it was stopped early
  feeder::Counts counts;
};

/// A signal stops it in good order: the running jobs are ended and go back to their lines. However it returns
/// or throws, no worker or job is left running.
Drained drain(store::Database& queue, const std::filesystem::path& folder, const RunOptions& options,
              os::Signals& signals);

}  // namespace fairfeed::cli
