// Opening the database in a queue's folder.
#pragma once

#include <filesystem>

#include "store/sqlite/database.h"

namespace fairfeed::store {

bool holds_a_queue(const std::filesystem::path& folder);

/// Creates or migrates the queue as needed. Every commit on it is synced to disk.
/// Throws text::InputError, having changed nothing, for a file that is not a queue or is from a newer
/// release.
Database open_queue(const std::filesystem::path& folder);

/// Has the disk fetch the head of each line of an open queue, many at once. A feeder that starts would read
/// them one by one.
void prefetch_lines(const std::filesystem::path& folder);

/// Opens a queue in the empty folder `to` that nobody needs after a crash. It starts as a copy of the queue
/// in `from`, if there is one, which is only read.
Database open_scratch_queue(const std::filesystem::path& to, const std::filesystem::path& from = {});

}  // namespace fairfeed::store
