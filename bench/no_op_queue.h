// The queue, the feeder and the slots, with a worker in another process that does nothing with its jobs.
#pragma once

#include <cstdint>
#include <filesystem>

namespace fairfeed::bench {

/// Queues `jobs` in all, one user's after another's. That is the hardest layout for a feeder that serves the
/// users in turn, since no two jobs in a row share a page of the database.
void fill_queue(const std::filesystem::path& folder, std::int64_t users, std::int64_t jobs);

/// Feeds until `jobs` are done, and returns the rate. The time runs from opening the queue to closing it.
double feed_no_ops(const std::filesystem::path& folder, std::int64_t jobs);

}  // namespace fairfeed::bench
