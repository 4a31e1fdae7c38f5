// The queue's tables in SQLite, and their migrations from every released version.
#pragma once

#include <span>
#include <string>

#include "store/database.h"

namespace fairfeed::store::sqlite {

inline constexpr std::int64_t application_id = 0x66616972;  // "fair"

/// Returns the migrations. Step i takes a queue from version i to i + 1. Never change a released step.
std::span<const char* const> schema_steps();

/// Throws text::InputError, having changed nothing, if the database is not a queue or is newer than `steps`.
void check_schema(Database& database, const std::string& path, std::span<const char* const> steps);

/// Runs the steps that the queue lacks, in one transaction.
void migrate(Database& database, std::span<const char* const> steps);

}  // namespace fairfeed::store::sqlite
