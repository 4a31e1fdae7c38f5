// A connection to a queue's database, and its statements.
//
// A statement that runs once for each of many jobs is a named Operation (operations.h), and is run with
// `post` or `each_of`. Any other statement is written where it is used, in SQL that both databases accept,
// with the parameters $1, $2 and so on. Values are passed only as parameters, and no SQL is ever rewritten.
#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "store/driver.h"

namespace fairfeed::store {

struct Blob {
  std::string_view bytes;
};

/// Text that may contain a NUL, or may not be valid UTF-8.
struct Bytes {
  std::string_view bytes;
};

inline Value value_of(Value value) { return value; }
inline Value value_of(double value) { return {.type = Value::Type::real, .real = value}; }
inline Value value_of(std::string_view value) { return {.type = Value::Type::text, .text = value}; }
inline Value value_of(Bytes value) { return {.type = Value::Type::bytes, .text = value.bytes}; }
inline Value value_of(Blob value) { return {.type = Value::Type::blob, .text = value.bytes}; }
inline Value value_of(std::chrono::microseconds value) { return {.integer = value.count()}; }

template <class T>
requires std::is_enum_v<T> || std::is_integral_v<T> Value value_of(T value) {
  return {.integer = static_cast<std::int64_t>(value)};
}

template <class Clock>
Value value_of(std::chrono::time_point<Clock, std::chrono::microseconds> value) {
  return value_of(value.time_since_epoch());
}

template <class T>
Value value_of(const std::optional<T>& value) {
  return value ? value_of(*value) : Value{value_of(T{}).type, true};
}

inline std::optional<std::string_view> unless_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional{text};
}

class Statement {
 public:
  explicit Statement(std::unique_ptr<Cursor> cursor) : cursor_(std::move(cursor)) {}

  /// Resets the statement and binds these parameters. Text is not copied, so it must outlive the last `step`.
  template <class... Given>
  Statement& with(const Given&... given) {
    cursor_->start(std::array<Value, sizeof...(Given)>{value_of(given)...});
    return *this;
  }

  /// Runs a statement that returns no rows, and returns how many rows it changed.
  template <class... Given>
  std::int64_t run(const Given&... given) {
    with(given...).step();
    return cursor_->changes();
  }

  /// Queues an INSERT, UPDATE or DELETE in the open transaction. It runs before any later read or commit,
  /// perhaps in one batch with other posts of this statement. So consecutive posts must not update the same
  /// row, and an error may be thrown by a later call.
  template <class... Given>
  void post(const Given&... given) {
    cursor_->post(std::array<Value, sizeof...(Given)>{value_of(given)...}, false);
  }
  void post_values(Values values) { cursor_->post(values, false); }

  /// Posts the statement, and makes the transaction fail unless it changes exactly one row.
  template <class... Given>
  void post_one(const Given&... given) {
    cursor_->post(std::array<Value, sizeof...(Given)>{value_of(given)...}, true);
  }

  /// Posts the statement for each index below `count`, with the tuple that `given(index)` returns.
  template <class Given>
  void post_each(std::size_t count, Given given) {
    cursor_->post_each(count, [&](std::size_t index) {
      std::apply([&](const auto&... values) { post(values...); }, given(index));
    });
  }

  /// Runs a SELECT for each index below `count`, with the tuple that `given(index)` returns, and calls
  /// `visit(index, row)` at each row in order.
  template <class Given, class Visit>
  void each_of(std::size_t count, Given given, Visit visit) {
    const auto start = [&](std::size_t index) {
      std::apply([&](const auto&... values) { with(values...); }, given(index));
    };
    cursor_->each_of(count, start, [&](std::size_t index) { visit(index, std::as_const(*this)); });
  }

  /// Runs a SELECT that has one parameter once for each of `keys`, and visits the rows likewise.
  template <class Keys, class Visit>
  void each_of(const Keys& keys, const Visit& visit) {
    each_of(
        keys.size(), [&](std::size_t index) { return std::tie(keys[index]); }, visit);
  }

  /// Moves to the next row, or returns false. Step to the end, or call `reset`, to release the database.
  bool step() { return cursor_->step(); }
  void reset() { cursor_->reset(); }

  /// Calls `visit` on each row. `first` visits only the first row, and returns whether there was one.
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

  /// Returns the first column of the first row, or nothing if there is no row or the value is NULL.
  std::optional<std::int64_t> number() {
    const std::optional<std::int64_t> found =
        step() && !is_null(0) ? std::optional{integer(0)} : std::nullopt;
    reset();
    return found;
  }

  [[nodiscard]] double real(int column) const { return cursor_->real(column); }
  [[nodiscard]] bool is_null(int column) const { return cursor_->is_null(column); }
  [[nodiscard]] std::int64_t integer(int column) const { return cursor_->integer(column); }

  /// Returns a text or blob column, which is valid until the next step. NULL reads as empty.
  [[nodiscard]] std::string_view text(int column) const { return cursor_->text(column); }

  /// Returns an integer column as an id, a count, an enum or a duration.
  template <class T>
  [[nodiscard]] T as(int column) const {
    return static_cast<T>(integer(column));
  }

 private:
  std::unique_ptr<Cursor> cursor_;
};

/// One database connection. Only one thread may use it at a time.
class Database {
 public:
  explicit Database(std::unique_ptr<Driver> driver) : driver_(std::move(driver)) {}

  [[nodiscard]] Driver& driver() const { return *driver_; }

  /// Runs a script of statements that have no parameters.
  void execute(const char* script) { driver_->execute(script); }

  /// Returns the prepared statement for `sql`, which must be a literal because it is cached by address. Do
  /// not run a statement again while its rows are still being read.
  Statement& operator()(const char* sql) {
    const auto found = prepared_.find(sql);
    return found != prepared_.end() ? found->second : prepared_.emplace(sql, prepare(sql)).first->second;
  }
  Statement& operator()(const Operation& operation) {
    const auto found = prepared_.find(&operation);
    return found != prepared_.end() ? found->second
                                    : prepared_.emplace(&operation, prepare(operation)).first->second;
  }
  Statement prepare(const Operation& operation) { return Statement{driver_->prepare(operation)}; }
  Statement prepare(std::string_view sql) { return Statement{driver_->prepare(sql, false)}; }

  /// Prepares a query whose rows are fetched in batches, for a result that is too large to hold in memory.
  Statement scan(std::string_view sql) { return Statement{driver_->prepare(sql, true)}; }

  /// Runs a query, and returns the first column of its first row, or 0 if there is none.
  std::int64_t integer(std::string_view sql) { return prepare(sql).with().number().value_or(0); }

  void begin_writing() { driver_->begin(true); }

  /// Begins a read-only transaction, in which all reads see one snapshot. End it with `roll_back`.
  void begin_reading() { driver_->begin(false); }
  void commit() {
    begin_commit();
    finish_commit();
  }
  /// Sends the commit without waiting for PostgreSQL's reply. Until `finish_commit`, writes may be posted for
  /// the next transaction, and a read waits for that reply and throws if the commit failed.
  void begin_commit() { driver_->begin_commit(); }
  void finish_commit() { driver_->finish_commit(); }
  /// Returns the descriptor on which a commit's reply will come, or -1 if none is awaited.
  [[nodiscard]] int commit_descriptor() const { return driver_->commit_descriptor(); }
  /// Takes in what has come of that reply. Returns whether `finish_commit` would still have to wait.
  bool poll_commit() { return driver_->poll_commit(); }
  [[nodiscard]] bool in_transaction() const { return driver_->in_transaction(); }
  void roll_back() noexcept {
    for (auto& [sql, statement] : prepared_) statement.reset();
    driver_->roll_back();
  }

  /// Begins a savepoint, whose writes can be rolled back alone, even after an error. Savepoints do not nest.
  void begin_savepoint() { driver_->begin_savepoint(); }
  void release_savepoint() { driver_->release_savepoint(); }
  void roll_back_savepoint() { driver_->roll_back_savepoint(); }

  /// Runs the posted statements. If `waits_for_locks` is false, it throws after a short wait for a row lock.
  void flush(bool waits_for_locks = true) { driver_->flush(waits_for_locks); }

 private:
  std::unique_ptr<Driver> driver_;
  std::unordered_map<const void*, Statement> prepared_;
};

/// A write transaction that is rolled back on destruction unless it was committed.
class ScopedTransaction {
 public:
  explicit ScopedTransaction(Database& database) : database_(database) { database.begin_writing(); }
  ScopedTransaction(const ScopedTransaction&) = delete;
  ScopedTransaction& operator=(const ScopedTransaction&) = delete;
  ~ScopedTransaction() {
    if (open_) database_.roll_back();
  }

  void commit() {
    database_.commit();
    open_ = false;
  }

 private:
  Database& database_;
  bool open_ = true;
};

}  // namespace fairfeed::store
