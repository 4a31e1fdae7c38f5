#include "store/sqlite/driver.h"

#include <unistd.h>

#include <cctype>
#include <filesystem>
#include <system_error>

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <sqlite3.h>

#include "store/postgres/dialect.h"

namespace fairfeed::store::sqlite {
namespace {

constexpr int busy_timeout_ms = 60'000;

// SQLite does not say which page is bad, and to look for it could take minutes.
std::string what_is_read_by(const char* sql) {
  std::set<std::string> tables = postgres::tables_in(sql == nullptr ? "" : sql);
  std::erase_if(
      tables, [](const std::string& name) { return std::isalpha(static_cast<unsigned char>(name[0])) == 0; });
  return tables.empty() ? "" : fmt::format(", in the table {}", fmt::join(tables, " or "));
}

[[noreturn]] void fail(sqlite3* connection, const char* sql = nullptr) {
  const char* file = sqlite3_db_filename(connection, "main");
  std::string message =
      fmt::format("{}: {}", file != nullptr ? file : "the queue", sqlite3_errmsg(connection));
  const int code = sqlite3_errcode(connection) & 0xFF;
  const int cause = sqlite3_system_errno(connection);
  if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause != 0) {
    message += fmt::format(" ({})", std::generic_category().message(cause));
  }
  if (code != SQLITE_NOTADB && code != SQLITE_CORRUPT) throw DatabaseError(message);
  throw DatabaseError(
      fmt::format(
          "{} is damaged{}. Stop its server, save what can be read with `fairfeed export --salvage FILE`, "
          "and `fairfeed import` that into a new folder",
          file != nullptr ? file : "the queue", what_is_read_by(sql)),
      DatabaseError::Kind::damaged);
}

std::string as_uri(const std::string& path) {
  std::string uri = "file:";
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    std::isalnum(byte) != 0 ? uri += c : uri += fmt::format("%{:02X}", byte);
  }
  return uri;
}

class Prepared final : public Cursor {
 public:
  Prepared(sqlite3* connection, std::string_view sql) : connection_(connection) {
    if (sqlite3_prepare_v2(connection, sql.data(), static_cast<int>(sql.size()), &statement_, nullptr) !=
        SQLITE_OK) {
      fail(connection);
    }
  }
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  ~Prepared() override { sqlite3_finalize(statement_); }

  void start(Values values) override {
    reset();
    int index = 0;
    for (const Value& value : values) {
      if (bind(++index, value) != SQLITE_OK) fail(connection_);
    }
  }

  bool step() override {
    const int code = sqlite3_step(statement_);
    if (code != SQLITE_ROW && code != SQLITE_DONE) fail(connection_, sqlite3_sql(statement_));
    return code == SQLITE_ROW;
  }

  void reset() override { sqlite3_reset(statement_); }
  [[nodiscard]] std::int64_t changes() const override { return sqlite3_changes(connection_); }

  void post(Values values, bool one_row) override {
    start(values);
    step();
    if (one_row && changes() != 1) throw meddled_with();
  }

  void each_of(std::size_t count, const ByIndex& start_for, const ByIndex& visit) override {
    for (std::size_t index = 0; index < count; ++index) {
      for (start_for(index); step();) visit(index);
    }
  }

  [[nodiscard]] bool is_null(int column) const override {
    return sqlite3_column_type(statement_, column) == SQLITE_NULL;
  }
  [[nodiscard]] std::int64_t integer(int column) const override {
    return sqlite3_column_int64(statement_, column);
  }
  [[nodiscard]] double real(int column) const override { return sqlite3_column_double(statement_, column); }
  [[nodiscard]] std::string_view text(int column) const override {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  int bind(int index, const Value& value) {
    using Type = Value::Type;
    if (value.is_null) return sqlite3_bind_null(statement_, index);
    if (value.type == Type::integer) return sqlite3_bind_int64(statement_, index, value.integer);
    if (value.type == Type::real) return sqlite3_bind_double(statement_, index, value.real);
    const char* data = value.text.empty() ? "" : value.text.data();  // a null pointer would bind NULL
    return value.type == Type::blob
               ? sqlite3_bind_blob64(statement_, index, data, value.text.size(), SQLITE_STATIC)
               : sqlite3_bind_text64(statement_, index, data, value.text.size(), SQLITE_STATIC, SQLITE_UTF8);
  }

  sqlite3* connection_;
  sqlite3_stmt* statement_ = nullptr;
};

class File final : public Driver {
 public:
  File(const std::string& path, Access access) {
    std::string uri = as_uri(path);
    int flags = SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    std::error_code absent;
    const bool has_log = std::filesystem::exists(std::filesystem::canonical(path, absent) += "-wal", absent);
    if (access == Access::read_write) {
      flags |= SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    } else if (access == Access::beside_writers && !has_log && ::access(path.c_str(), W_OK) == 0) {
      flags |= SQLITE_OPEN_READWRITE;  // so that it removes the empty log that it makes
    } else {
      flags |= SQLITE_OPEN_READONLY;
      if (!has_log) uri += "?immutable=1";
    }
    sqlite3* opened = nullptr;
    const int code = sqlite3_open_v2(uri.c_str(), &opened, flags, nullptr);
    connection_.reset(opened);
    if (code != SQLITE_OK) fail(opened);
    sqlite3_busy_timeout(opened, busy_timeout_ms);
  }

  [[nodiscard]] sqlite3* handle() const { return connection_.get(); }
  [[nodiscard]] Brand brand() const override { return Brand::sqlite; }

  std::unique_ptr<Cursor> prepare(std::string_view sql, bool /*is_scan*/) override {
    return std::make_unique<Prepared>(handle(), sql);
  }

  void execute(const char* script) override {
    if (sqlite3_exec(handle(), script, nullptr, nullptr, nullptr) != SQLITE_OK) fail(handle());
  }

  void begin(bool to_write) override { run(to_write ? "BEGIN IMMEDIATE" : "BEGIN"); }
  void commit() override { run("COMMIT"); }
  void roll_back() noexcept override {
    if (in_transaction()) sqlite3_exec(handle(), "ROLLBACK", nullptr, nullptr, nullptr);
  }
  [[nodiscard]] bool in_transaction() const override { return sqlite3_get_autocommit(handle()) == 0; }

  void begin_part() override { run("SAVEPOINT part"); }
  void keep_part() override { run("RELEASE part"); }
  void undo_part() override {
    run("ROLLBACK TO part");
    keep_part();
  }
  void settle(bool /*patiently*/) override {}

 private:
  void run(const char* sql) { controls_.try_emplace(sql, handle(), sql).first->second.post({}, false); }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close_v2};
  std::unordered_map<const char*, Prepared> controls_;
};

}  // namespace

Database connect(const std::string& path, Access access) {
  return Database{std::make_unique<File>(path, access)};
}

sqlite3* handle_of(const Database& database) { return dynamic_cast<const File&>(database.driver()).handle(); }

}  // namespace fairfeed::store::sqlite
