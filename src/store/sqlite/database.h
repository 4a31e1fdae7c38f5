// Owners for SQLite's connection, statement and transaction. Values reach SQL only as bound parameters.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>

struct sqlite3;
struct sqlite3_stmt;

namespace fairfeed::store {

class DatabaseError : public std::runtime_error {
 public:
  explicit DatabaseError(sqlite3* connection);
  [[nodiscard]] bool is_duplicate() const;
  [[nodiscard]] bool is_damage() const;

 private:
  int code_;
};

struct Blob {
  std::string_view bytes;
};

class Statement {
 public:
  Statement(sqlite3* connection, std::string_view sql);

  /// Starts the statement afresh with these parameters. Text is not copied: it must outlive the last `step`.
  template <class... Values>
  Statement& with(const Values&... values) {
    reset();
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
    return *this;
  }

  /// Runs a statement that gives no rows, and returns how many it changed.
  template <class... Values>
  int run(const Values&... values) {
    with(values...).step();
    return changes();
  }

  /// True if there is a row to read. Step to the end, or call `reset`, to let go of the database.
  bool step();
  void reset();

  /// Calls `visit` with this at each row, or at the first if there is one, and lets go of the database.
  template <class Visit>
  void each(Visit visit) {
    while (step()) visit(std::as_const(*this));
  }
  template <class Visit>
  bool first(Visit visit) {
    const bool found = step();
    if (found) visit(std::as_const(*this));
    reset();
    return found;
  }

  /// The first column of the first row, unless that is absent or NULL.
  std::optional<std::int64_t> number();

  [[nodiscard]] double real(int column) const;
  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::int64_t integer(int column) const;

  /// Text or a blob, valid until the next step. Empty for NULL.
  [[nodiscard]] std::string_view text(int column) const;

  /// An integer column as an id, a count, an enum or a duration.
  template <class T>
  [[nodiscard]] T as(int column) const {
    return static_cast<T>(integer(column));
  }

 private:
  void bind(int index, std::int64_t value);
  void bind(int index, std::string_view value);
  void bind(int index, double value);
  void bind(int index, Blob value);
  void bind(int index, std::nullopt_t);
  void bind(int index, std::chrono::microseconds value) { bind(index, value.count()); }

  template <class T>
  requires std::is_enum_v<T> || std::is_integral_v<T>
  void bind(int index, T value) { bind(index, static_cast<std::int64_t>(value)); }

  template <class Clock>
  void bind(int index, std::chrono::time_point<Clock, std::chrono::microseconds> value) {
    bind(index, value.time_since_epoch());
  }

  template <class T>
  void bind(int index, const std::optional<T>& value) {
    value ? bind(index, *value) : bind(index, std::nullopt);
  }

  void check(int code) const;
  [[nodiscard]] int changes() const;

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

/// One connection, for one thread.
class Database {
 public:
  enum class Access : std::uint8_t { read_write, read_only };

  /// Opening to read changes no byte of the database, and leaves no file beside it.
  Database(const std::string& path, Access access);

  void execute(const char* sql);
  Statement prepare(std::string_view sql) { return {connection_.get(), sql}; }

  /// A statement that is prepared once, for a `sql` that is a literal. It must not be used within its own
  /// use.
  Statement& operator()(const char* sql);

  /// For what has no wrapper here.
  [[nodiscard]] sqlite3* native() const { return connection_.get(); }

  /// The first column of the first row.
  std::int64_t integer(std::string_view sql);

  [[nodiscard]] std::int64_t last_id() const;
  [[nodiscard]] bool in_transaction() const;
  void roll_back() noexcept;

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::unordered_map<const char*, Statement> prepared_;
};

/// Holds the write lock, and rolls back unless committed.
class Transaction {
 public:
  explicit Transaction(Database& database) : database_(database) { database.execute("BEGIN IMMEDIATE"); }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() {
    if (open_) database_.roll_back();
  }

  void commit() {
    database_.execute("COMMIT");
    open_ = false;
  }

 private:
  Database& database_;
  bool open_ = true;
};

}  // namespace fairfeed::store
