// A connection to a queue's database, and its statements.
//
// Whatever is done for each of many jobs is a named operation (operations.h), which is run with `post` or
// `each_of`. Any other statement is written where it is used, in SQL that both databases accept, with $1, $2
// and so on for its parameters. Values reach a statement in no other way, and no statement is rewritten.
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

/// Text that may have a NUL, or not be UTF-8.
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

  /// Starts the statement afresh with these parameters. Text is not copied: it must outlive the last `step`.
  template <class... Given>
  Statement& with(const Given&... given) {
    cursor_->start(std::array<Value, sizeof...(Given)>{value_of(given)...});
    return *this;
  }

  Statement& with_values(Values values) {
    cursor_->start(values);
    return *this;
  }

  /// Runs a statement that gives no rows, and returns how many it changed.
  template <class... Given>
  std::int64_t run(const Given&... given) {
    with(given...).step();
    return cursor_->changes();
  }

  /// Runs an INSERT, UPDATE or DELETE of a transaction by the time that anything could tell, perhaps together
  /// with other posts of it. So two in a row must not update the same row, and a later call may be the one to
  /// throw.
  template <class... Given>
  void post(const Given&... given) {
    cursor_->post(std::array<Value, sizeof...(Given)>{value_of(given)...}, false);
  }
  void post_values(Values values) { cursor_->post(values, false); }

  /// The transaction fails unless it changes exactly one row.
  template <class... Given>
  void post_one(const Given&... given) {
    cursor_->post(std::array<Value, sizeof...(Given)>{value_of(given)...}, true);
  }

  /// Posts the statement for each index below `count`, with the tuple that `given(index)` returns.
  template <class Given>
  void post_each(std::size_t count, Given given) {
    for (std::size_t index = 0; index < count; ++index)
      std::apply([&](const auto&... values) { post(values...); }, given(index));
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

  /// The same, for one parameter.
  template <class Keys, class Visit>
  void each_of(const Keys& keys, Visit visit) {
    each_of(
        keys.size(), [&](std::size_t index) { return std::tie(keys[index]); }, visit);
  }

  /// True if there is a row to read. Step to the end, or call `reset`, to let go of the database.
  bool step() { return cursor_->step(); }
  void reset() { cursor_->reset(); }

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
  std::optional<std::int64_t> number() {
    const std::optional<std::int64_t> found =
        step() && !is_null(0) ? std::optional{integer(0)} : std::nullopt;
    reset();
    return found;
  }

  [[nodiscard]] double real(int column) const { return cursor_->real(column); }
  [[nodiscard]] bool is_null(int column) const { return cursor_->is_null(column); }
  [[nodiscard]] std::int64_t integer(int column) const { return cursor_->integer(column); }

  /// Text or a blob, valid until the next step. Empty for NULL.
  [[nodiscard]] std::string_view text(int column) const { return cursor_->text(column); }

  /// An integer column as an id, a count, an enum or a duration.
  template <class T>
  [[nodiscard]] T as(int column) const {
    return static_cast<T>(integer(column));
  }

 private:
  std::unique_ptr<Cursor> cursor_;
};

/// One connection, for one thread at a time.
class Database {
 public:
  explicit Database(std::unique_ptr<Driver> driver) : driver_(std::move(driver)) {}

  [[nodiscard]] Driver& driver() const { return *driver_; }

  /// Statements with no parameters, as they are written.
  void execute(const char* script) { driver_->execute(script); }

  /// For a `sql` that is a literal. It is prepared once, and must not be used within its own use.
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

  /// For a query with more rows than memory should hold.
  Statement scan(std::string_view sql) { return Statement{driver_->prepare(sql, true)}; }

  /// The first column of the first row, or 0.
  std::int64_t integer(std::string_view sql) { return prepare(sql).with().number().value_or(0); }

  void begin_writing() { driver_->begin(true); }

  /// All reads see one state of the database, until `roll_back`.
  void begin_reading() { driver_->begin(false); }
  void commit() {
    begin_commit();
    finish_commit();
  }
  /// Sends the commit, without waiting for a distant database. The next call must be `finish_commit`.
  void begin_commit() { driver_->begin_commit(); }
  void finish_commit() { driver_->finish_commit(); }
  [[nodiscard]] bool in_transaction() const { return driver_->in_transaction(); }
  void roll_back() noexcept {
    for (auto& [sql, statement] : prepared_) statement.reset();
    driver_->roll_back();
  }

  /// The writes since a savepoint can be rolled back by themselves, even after an error. Savepoints do not
  /// nest.
  void begin_savepoint() { driver_->begin_savepoint(); }
  void release_savepoint() { driver_->release_savepoint(); }
  void roll_back_savepoint() { driver_->roll_back_savepoint(); }

  /// Runs what has been posted. Unless it `waits_for_locks`, it soon gives up on a row that another holds.
  void flush(bool waits_for_locks = true) { driver_->flush(waits_for_locks); }

 private:
  std::unique_ptr<Driver> driver_;
  std::unordered_map<const void*, Statement> prepared_;
};

/// It may write, and rolls back unless committed.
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
