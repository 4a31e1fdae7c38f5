// The main loop of a worker process, which takes jobs from the slots and runs them one at a time.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "worker/pool.h"

namespace fairfeed::worker {

/// The hidden subcommand that starts a worker process.
inline constexpr const char* worker_command = "run-worker";

/// The name by which `ps` lists a worker process.
inline constexpr const char* process_name = "fairfeed-worker";

struct ProcessOptions {
  std::filesystem::path slots;         ///< The folder of the slots.
  std::optional<std::string> program;  ///< If set, this is run with each job's text as its standard input.
  bool under_bars = false;             ///< A run's progress bars are on the terminal.
  std::filesystem::path spool;   ///< If this is set, jobs get records there, and outlive the pool's owner.
  bool enforces = false;         ///< Jobs are kept to what they asked for.
  std::filesystem::path cgroup;  ///< See Enforcement::cgroup.
};

/// Returns the options for a Pool of `size` worker processes.
PoolOptions pool_of(const ProcessOptions& options, std::size_t size);

/// Runs jobs until the feeder has gone, or until SIGTERM interrupts one. A problem with one job fails only
/// that job. It throws only for a problem with the machine, such as output that cannot be written.
void run_jobs(const ProcessOptions& options);

}  // namespace fairfeed::worker
