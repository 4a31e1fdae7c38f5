// Opening a queue by its name: a folder, or a PostgreSQL URL.
#pragma once

#include <filesystem>
#include <string>

#include "store/database.h"

namespace fairfeed::store {

bool is_url(std::string_view queue);

bool holds_a_queue(const std::string& queue);

/// Opens a queue, and creates or migrates it as needed. Every commit is synced to disk. Throws
/// text::InputError, having changed nothing, if the database is not a queue or is from a newer release.
Database open_queue(const std::string& queue);

/// Opens a throwaway queue, whose commits are not synced, in the empty folder `to`. If the queue `from`
/// exists, the new one starts as a copy of it, without its logs.
Database open_scratch_queue(const std::filesystem::path& to, const std::string& from = {});

}  // namespace fairfeed::store
