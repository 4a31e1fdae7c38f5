// Opening a queue by its name: a folder, or a PostgreSQL URL.
#pragma once

#include <filesystem>
#include <string>

#include "store/database.h"

namespace fairfeed::store {

bool is_url(std::string_view queue);

bool holds_a_queue(const std::string& queue);

/// Creates or migrates the queue as needed. Every commit on it is synced to disk.
/// Throws text::InputError, having changed nothing, for what is not a queue or is from a newer release.
Database open_queue(const std::string& queue);

/// Opens a queue in the empty folder `to` that nobody needs after a crash. It starts as a copy of the queue
/// `from`, if there is one, without its logs.
Database open_scratch_queue(const std::filesystem::path& to, const std::string& from = {});

}  // namespace fairfeed::store
