// The schema `fairfeed` in PostgreSQL, and the path from every released version of it to this one.
#pragma once

#include <span>

#include "store/database.h"

namespace fairfeed::store::postgres {

/// Step i takes a queue from version i to version i + 1. A released step never changes; add another.
std::span<const char* const> schema_steps();

/// 0 if there is no queue. Throws text::InputError if it is from a newer release.
std::size_t version_of(Database& database, std::size_t newest = schema_steps().size());

/// Runs the steps that the queue lacks, all or none, and one process at a time. Throws text::InputError,
/// having changed nothing, if the schema is another program's.
void migrate(Database& database, std::span<const char* const> steps);

/// submit.cpp. Makes, or remakes, the function that applications call.
void define_submit(Database& database);

}  // namespace fairfeed::store::postgres
