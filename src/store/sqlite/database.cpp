#include "store/sqlite/database.h"

#include <cctype>
#include <filesystem>
#include <system_error>

#include <fmt/core.h>
#include <sqlite3.h>

namespace fairfeed::store {
namespace {

constexpr int busy_timeout_ms = 60'000;

int primary(int code) { return code & 0xFF; }

std::string describe(sqlite3* connection) {
  const char* file = sqlite3_db_filename(connection, "main");
  std::string message =
      fmt::format("{}: {}", file != nullptr ? file : "the queue", sqlite3_errmsg(connection));
  const int code = primary(sqlite3_errcode(connection));
  const int cause = sqlite3_system_errno(connection);
  if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause != 0) {
    message += fmt::format(" ({})", std::generic_category().message(cause));
  }
  return message;
}

std::string as_uri(const std::string& path) {
  std::string uri = "file:";
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    std::isalnum(byte) != 0 ? uri += c : uri += fmt::format("%{:02X}", byte);
  }
  return uri;
}

}  // namespace

DatabaseError::DatabaseError(sqlite3* connection)
    : std::runtime_error(describe(connection)), code_(sqlite3_extended_errcode(connection)) {}

bool DatabaseError::is_duplicate() const { return code_ == SQLITE_CONSTRAINT_UNIQUE; }

bool DatabaseError::is_damage() const {
  return primary(code_) == SQLITE_NOTADB || primary(code_) == SQLITE_CORRUPT;
}

Statement::Statement(sqlite3* connection, std::string_view sql) : statement_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(connection, sql.data(), static_cast<int>(sql.size()), &prepared, nullptr) !=
      SQLITE_OK) {
    throw DatabaseError(connection);
  }
  statement_.reset(prepared);
}

bool Statement::step() {
  const int code = sqlite3_step(statement_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) check(code);
  return code == SQLITE_ROW;
}

void Statement::reset() { sqlite3_reset(statement_.get()); }

std::optional<std::int64_t> Statement::number() {
  const std::optional<std::int64_t> found = step() && !is_null(0) ? std::optional{integer(0)} : std::nullopt;
  reset();
  return found;
}

double Statement::real(int column) const { return sqlite3_column_double(statement_.get(), column); }

bool Statement::is_null(int column) const {
  return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL;
}

std::int64_t Statement::integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }

std::string_view Statement::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Statement::bind(int index, std::int64_t value) {
  check(sqlite3_bind_int64(statement_.get(), index, value));
}

void Statement::bind(int index, std::string_view value) {
  const char* bytes = value.empty() ? "" : value.data();  // a null pointer would bind NULL
  check(sqlite3_bind_text64(statement_.get(), index, bytes, value.size(), SQLITE_STATIC, SQLITE_UTF8));
}

void Statement::bind(int index, double value) { check(sqlite3_bind_double(statement_.get(), index, value)); }

void Statement::bind(int index, Blob value) {
  check(sqlite3_bind_blob64(statement_.get(), index, value.bytes.data(), value.bytes.size(), SQLITE_STATIC));
}

void Statement::bind(int index, std::nullopt_t /*null*/) {
  check(sqlite3_bind_null(statement_.get(), index));
}

void Statement::check(int code) const {
  if (code != SQLITE_OK) throw DatabaseError(sqlite3_db_handle(statement_.get()));
}

int Statement::changes() const { return sqlite3_changes(sqlite3_db_handle(statement_.get())); }

Database::Database(const std::string& path, Access access) : connection_(nullptr, sqlite3_close_v2) {
  std::string uri = as_uri(path);
  int flags = SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
  if (access == Access::read_write) {
    flags |= SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  } else {
    flags |= SQLITE_OPEN_READONLY;
    if (!std::filesystem::exists(path + "-wal")) uri += "?immutable=1";  // or SQLite would make an empty log
  }
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2(uri.c_str(), &opened, flags, nullptr);
  connection_.reset(opened);
  if (code != SQLITE_OK) throw DatabaseError(opened);
  sqlite3_busy_timeout(opened, busy_timeout_ms);
}

void Database::execute(const char* sql) {
  if (sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK) {
    throw DatabaseError(connection_.get());
  }
}

Statement& Database::operator()(const char* sql) {
  return prepared_.try_emplace(sql, connection_.get(), sql).first->second;
}

std::int64_t Database::integer(std::string_view sql) {
  Statement query = prepare(sql);
  return query.step() ? query.integer(0) : 0;
}

std::int64_t Database::last_id() const { return sqlite3_last_insert_rowid(connection_.get()); }

bool Database::in_transaction() const { return sqlite3_get_autocommit(connection_.get()) == 0; }

void Database::roll_back() noexcept {
  for (auto& [sql, statement] : prepared_) statement.reset();
  if (in_transaction()) sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace fairfeed::store
