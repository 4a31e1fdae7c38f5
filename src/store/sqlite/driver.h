// A SQLite file as a Database.
#pragma once

#include <cstdint>
#include <string>

#include "store/database.h"

struct sqlite3;

namespace fairfeed::store::sqlite {

enum class Access : std::uint8_t {
  read_write,
  read_only,       ///< for one who knows that no writer will start meanwhile, as it may take no lock
  beside_writers,  ///< to read
};

/// Opening to read changes no byte of the database, and leaves no file beside it.
Database connect(const std::string& path, Access access = Access::read_write);

/// For what has no wrapper here.
sqlite3* handle_of(const Database& database);

}  // namespace fairfeed::store::sqlite
