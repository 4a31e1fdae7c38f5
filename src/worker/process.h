// The whole life of a worker process, which takes jobs from the slots and runs them one at a time.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "worker/pool.h"

namespace fairfeed::worker {

/// The unlisted command that a worker process is started with.
inline constexpr const char* worker_command = "run-worker";

struct ProcessOptions {
  std::filesystem::path slots;         ///< The folder of the slots.
  std::optional<std::string> program;  ///< It runs this with each job's text as its standard input.
  bool under_bars = false;             ///< A run's progress bars are on the terminal.
};

/// Returns the options of a pool of `size` such processes.
PoolOptions pool_of(const ProcessOptions& options, std::size_t size);

/// Returns when the feeder has gone, or after the job that SIGTERM interrupts. Whatever is wrong with one job
/// fails that job. It throws only for the machine's troubles, such as output that cannot be written.
void run_jobs(const ProcessOptions& options);

}  // namespace fairfeed::worker
