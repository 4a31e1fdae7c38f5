// Opening the database in a queue's folder.
#pragma once

#include <filesystem>

#include "store/database.h"

namespace fairfeed::store::sqlite {

std::string file_in(const std::filesystem::path& folder);
bool holds_a_queue(const std::filesystem::path& folder);

/// Opens the folder's queue. See store::open_queue for the contract.
Database open_queue(const std::filesystem::path& folder);

/// Warms the page cache by reading the first job of every stream, in parallel. Without this, a starting
/// feeder would read them from disk one by one. The caller must have the queue open.
void prefetch_streams(const std::filesystem::path& folder);

/// Copies a queue's database into the empty folder `to`. The original is only read, and may be in use.
void copy_queue(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace fairfeed::store::sqlite
