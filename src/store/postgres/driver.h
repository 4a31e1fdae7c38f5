// The Database driver for PostgreSQL.
#pragma once

#include <string>

#include "store/database.h"
#include "store/postgres/connection.h"

namespace fairfeed::store::postgres {

Database connect(const std::string& url);

Connection& connection_of(const Database& database);

/// Sends these queries with the COMMIT of the open transaction, so that they run while the caller goes on.
void ask_with_commit(Database& database, std::vector<Command> queries);
/// Returns the rows of each of those queries. It waits for that commit, and throws if the commit failed.
std::vector<Statement> take_answers(Database& database);

/// Makes every later write transaction begin with this statement, which can abort it by raising an error.
void guard_writes(Database& database, std::string_view sql, std::int64_t parameter);

}  // namespace fairfeed::store::postgres
