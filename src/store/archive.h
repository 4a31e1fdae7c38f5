// Exports a queue to one file, called an archive, and imports it again. An archive is a SQLite queue with its
// logs inside, so the schema migrations also upgrade old archives.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "store/copy.h"
#include "store/sqlite/salvage.h"

namespace fairfeed::store {

/// Makes an archive in the empty folder `scratch`, and returns its number of jobs. The queue may be in use.
std::int64_t make_archive(const std::string& queue, const std::filesystem::path& scratch, const Pulse& pulse);

/// Makes an archive of what can be read of a damaged SQLite queue. Returns its job count and the damage.
std::pair<std::int64_t, sqlite::Salvaged> salvage_archive(const std::string& queue,
                                                          const std::filesystem::path& scratch,
                                                          const Pulse& pulse);

/// Returns the path of the archive file in a scratch folder.
std::filesystem::path archive_in(const std::filesystem::path& scratch);

/// Opens and migrates the archive in `scratch`. Throws text::InputError, citing `name`, if it is damaged.
Database open_archive(const std::filesystem::path& scratch, const std::string& name);

std::int64_t count_jobs(Database& queue);

/// Copies an archive into `queue`, whose folder or URL is `name`, in one transaction. The caller must hold
/// the queue's lock. Returns false, and changes nothing, if the queue already has jobs or tokens.
bool restore_archive(Database& archive, Database& queue, const std::string& name, const Pulse& pulse);

}  // namespace fairfeed::store
