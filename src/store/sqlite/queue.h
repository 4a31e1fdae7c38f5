// Opening the database in a queue's folder.
#pragma once

#include <filesystem>

#include "store/database.h"

namespace fairfeed::store::sqlite {

std::string file_in(const std::filesystem::path& folder);
bool holds_a_queue(const std::filesystem::path& folder);

/// As store::open_queue.
Database open_queue(const std::filesystem::path& folder);

/// Has the disk fetch the head of each line of an open queue, many at once. A feeder that starts would read
/// them one by one.
void prefetch_streams(const std::filesystem::path& folder);

/// Into an empty folder. The original is only read, and may be in use.
void copy_queue(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace fairfeed::store::sqlite
