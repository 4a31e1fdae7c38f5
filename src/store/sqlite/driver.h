// The Database driver for SQLite.
#pragma once

#include <cstdint>
#include <string>

#include "store/database.h"

struct sqlite3;

namespace fairfeed::store::sqlite {

enum class Access : std::uint8_t {
  read_write,
  read_only,       ///< This may take no lock, so no writer may start while it is open.
  beside_writers,  ///< This also only reads, but takes locks, so it is safe while others write.
};

/// Opens a database. Opening it only to read changes none of its bytes, and leaves no file beside it.
Database connect(const std::string& path, Access access = Access::read_write);

/// Returns the raw connection, for SQLite calls that Database does not wrap.
sqlite3* handle_of(const Database& database);

}  // namespace fairfeed::store::sqlite
