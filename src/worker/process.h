// The main loop of a worker process, which takes jobs from the slots and runs them one at a time.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "worker/pool.h"

namespace fairfeed::worker {

/// The hidden subcommand that starts a worker process.
inline constexpr const char* worker_command = "run-worker";

struct ProcessOptions {
  std::filesystem::path slots;         ///< The folder of the slots.
  std::optional<std::string> program;  ///< If set, this is run with each job's text as its standard input.
  bool under_bars = false;             ///< A run's progress bars are on the terminal.
};

/// Returns the options for a Pool of `size` worker processes.
PoolOptions pool_of(const ProcessOptions& options, std::size_t size);

/// Runs jobs until the feeder has gone, or until SIGTERM interrupts one. A problem with one job fails only
/// that job. It throws only for a problem with the machine, such as output that cannot be written.
void run_jobs(const ProcessOptions& options);

}  // namespace fairfeed::worker
