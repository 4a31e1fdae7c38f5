// A whole queue in one file. That is a SQLite queue with its logs inside, so the steps that bring an old
// queue up to date do the same for an old archive.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "store/copy.h"
#include "store/sqlite/salvage.h"

namespace fairfeed::store {

/// The queue may be in use. The archive is made in the empty folder `scratch`. Returns how many jobs it has.
std::int64_t make_archive(const std::string& queue, const std::filesystem::path& scratch, const Pulse& pulse);

/// The same, of what can be read of the damaged queue in a folder.
std::pair<std::int64_t, sqlite::Salvaged> salvage_archive(const std::string& queue,
                                                          const std::filesystem::path& scratch,
                                                          const Pulse& pulse);

/// Where in a scratch folder an archive is.
std::filesystem::path archive_in(const std::filesystem::path& scratch);

/// Throws text::InputError, under `name`, unless it is a whole archive.
Database open_archive(const std::filesystem::path& scratch, const std::string& name);

std::int64_t count_jobs(Database& queue);

/// All or nothing. The caller has sole use of `queue`, whose name is `name`. False, with nothing changed, if
/// that has jobs or tokens of its own.
bool restore_archive(Database& archive, Database& queue, const std::string& name, const Pulse& pulse);

}  // namespace fairfeed::store
