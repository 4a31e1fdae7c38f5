// A PostgreSQL database as a Database.
#pragma once

#include <string>

#include "store/database.h"
#include "store/postgres/connection.h"

namespace fairfeed::store::postgres {

Database connect(const std::string& url);

Connection& connection_of(const Database& database);

/// From now on each transaction that may write begins with this statement, which can refuse it.
void guard_writes(Database& database, std::string_view sql, std::int64_t parameter);

}  // namespace fairfeed::store::postgres
