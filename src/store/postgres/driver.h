// The Database driver for PostgreSQL.
#pragma once

#include <string>

#include "store/database.h"
#include "store/postgres/connection.h"

namespace fairfeed::store::postgres {

Database connect(const std::string& url);

Connection& connection_of(const Database& database);

/// Makes every later write transaction begin with this statement, which can abort it by raising an error.
void guard_writes(Database& database, std::string_view sql, std::int64_t parameter);

}  // namespace fairfeed::store::postgres
