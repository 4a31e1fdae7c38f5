// The queue's tables, and the path from every released version of them to this one.
#pragma once

#include <span>
#include <string>

#include "store/database.h"

namespace fairfeed::store::sqlite {

inline constexpr std::int64_t application_id = 0x66616972;  // "fair"

/// Step i takes a queue from version i to version i + 1. A released step never changes; add another.
std::span<const char* const> schema_steps();

/// Throws text::InputError, having changed nothing, if the database is not a queue or is past `steps`.
void check_schema(Database& database, const std::string& path, std::span<const char* const> steps);

/// Runs the steps that the queue lacks, all or none.
void migrate(Database& database, std::span<const char* const> steps);

}  // namespace fairfeed::store::sqlite
