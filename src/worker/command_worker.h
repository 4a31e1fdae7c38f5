// The whole life of a process that runs a queue's jobs as shell commands.
#pragma once

#include <filesystem>

namespace fairfeed::worker {

/// Returns when the feeder has gone, or after the job that SIGTERM interrupts. If it cannot start a job or
/// write its output, it gives the job back and throws.
void run_commands(const std::filesystem::path& queue, bool under_bars);

}  // namespace fairfeed::worker
