// The schema `fairfeed` in PostgreSQL, and its migrations from every released version.
#pragma once

#include <span>

#include "store/database.h"

namespace fairfeed::store::postgres {

/// Returns the migrations. Step i takes a queue from version i to i + 1. Never change a released step.
std::span<const char* const> schema_steps();

/// Returns the queue's schema version, or 0 if there is no queue. Throws text::InputError if over `newest`.
std::size_t version_of(Database& database, std::size_t newest = schema_steps().size());

/// Runs the steps that the queue lacks in one transaction, one process at a time. Throws text::InputError,
/// having changed nothing, if the schema belongs to another program.
void migrate(Database& database, std::span<const char* const> steps);

/// Creates or replaces the SQL function fairfeed.submit, which applications call, and keeps its grants. It
/// is in submit.cpp.
void define_submit(Database& database);

}  // namespace fairfeed::store::postgres
