// The whole life of a process that runs a queue's jobs as shell commands.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace fairfeed::worker {

/// Returns when the feeder has gone, or after the job that SIGTERM interrupts. If it cannot start a job or
/// write its output, it gives the job back and throws.
void run_commands(const std::filesystem::path& queue, bool under_bars);

/// queue_worker.cpp. The same for a shared queue's jobs, each of which has a folder, an account and a log.
/// With `program`, it runs that with each job's text as its standard input.
void run_shared_jobs(const std::filesystem::path& board, const std::optional<std::string>& program);

}  // namespace fairfeed::worker
