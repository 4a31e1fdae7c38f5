// The interface that SQLite and PostgreSQL each implement.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace fairfeed::store {

class DatabaseError : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    other,
    damaged,
    contended,  ///< Another transaction holds the row or the key.
    lost,       ///< The connection is unusable. A commit in flight may or may not have taken effect.
  };

  explicit DatabaseError(const std::string& message, Kind kind = Kind::other)
      : runtime_error(message), kind_(kind) {}
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

/// Returns the kind of a DatabaseError, and `other` for any other exception.
inline DatabaseError::Kind kind_of(const std::exception& error) {
  const auto* of_database = dynamic_cast<const DatabaseError*>(&error);
  return of_database == nullptr ? DatabaseError::Kind::other : of_database->kind();
}

/// Returns the error for a row that is not as the queue's only writer left it.
inline DatabaseError meddled_with() {
  return DatabaseError{"another program changed the queue while it was being fed"};
}

struct Value {
  enum class Type : std::uint8_t { integer, real, text, bytes, blob };

  Type type = Type::integer;
  bool is_null = false;
  std::int64_t integer = 0;
  double real = 0;
  std::string_view text;
};
using Values = std::span<const Value>;

/// One prepared statement. Statement, in database.h, describes each call.
class Cursor {
 public:
  using ByIndex = std::function<void(std::size_t)>;

  virtual ~Cursor() = default;
  virtual void start(Values values) = 0;
  virtual bool step() = 0;
  virtual void reset() = 0;
  [[nodiscard]] virtual std::int64_t changes() const = 0;
  virtual void post(Values values, bool one_row) = 0;

  /// `start_for(index)` binds the parameters for that index, by calling `start`.
  virtual void each_of(std::size_t count, const ByIndex& start_for, const ByIndex& visit) = 0;
  /// `post_for(index)` calls `post` once.
  virtual void post_each(std::size_t count, const ByIndex& post_for) {
    for (std::size_t index = 0; index < count; ++index) post_for(index);
  }

  [[nodiscard]] virtual bool is_null(int column) const = 0;
  [[nodiscard]] virtual std::int64_t integer(int column) const = 0;
  [[nodiscard]] virtual double real(int column) const = 0;
  [[nodiscard]] virtual std::string_view text(int column) const = 0;
};

/// A statement with separate SQL for each database. operations.h lists them all.
struct Operation {
  /// The table that it writes, or empty if it is a query or touches several. The PostgreSQL driver batches
  /// the posts of one operation, unless another write to the same table lies between them.
  std::string_view table;
  std::string_view sqlite;    ///< This is run once for each row of parameters.
  std::string_view postgres;  ///< This is run once, with an array for each parameter.
  /// SQLite takes as long to start a statement as to read or write a row. So the hottest operations have a
  /// form that takes `block_rows` rows of parameters. A query's rows end with an index, which it returns
  /// last.
  std::string_view sqlite_block{};

  static constexpr std::size_t block_rows = 32;
};

using TableNames = std::set<std::string>;

class Database;
class Lines;
class Transaction;

/// One connection. Database, in database.h, describes each call.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual std::unique_ptr<Cursor> prepare(std::string_view sql, bool is_scan) = 0;
  virtual std::unique_ptr<Cursor> prepare(const Operation& operation) = 0;
  virtual void execute(const char* script) = 0;

  virtual void begin(bool to_write) = 0;
  virtual void begin_commit() = 0;
  virtual void finish_commit() = 0;
  [[nodiscard]] virtual int commit_descriptor() const { return -1; }
  virtual bool poll_commit() { return false; }
  virtual void roll_back() noexcept = 0;
  [[nodiscard]] virtual bool in_transaction() const = 0;

  virtual void begin_savepoint() = 0;
  virtual void release_savepoint() = 0;
  virtual void roll_back_savepoint() = 0;
  virtual void flush(bool waits_for_locks) = 0;

  // The remaining calls are those that the two databases implement in entirely different ways.

  /// Prepares the connection and the indexes for a queue that many users share.
  virtual void prepare_for_sharing(Database& database) = 0;
  /// Returns whether a commit writes the whole of each page that it changes, as SQLite's does.
  [[nodiscard]] virtual bool writes_whole_pages() const { return false; }
  /// Calls `action` before each later statement that uses one of these tables, in place of any earlier
  /// action. Only a driver that writes whole pages has this.
  virtual void before_use_of(const TableNames& /*tables*/, const std::function<void()>& /*action*/) {}
  virtual std::unique_ptr<Lines> make_lines(Transaction& transaction) = 0;
  /// Reserves `count` new job ids, in ascending order. Store those jobs before calling this again.
  virtual std::vector<std::int64_t> take_job_ids(Database& database, std::size_t count) = 0;
  /// Returns the highest id that the database has reserved, or zero if it has no sequence (SQLite).
  virtual std::int64_t last_reserved_job_id(Database& database) = 0;
  /// Advances the id sequences past the stored rows. Call this after inserting rows with explicit ids.
  virtual void skip_stored_ids(Database& database) = 0;
  /// Returns the transactions that have stored jobs through SQL since `snapshot`, and advances `snapshot`.
  virtual std::vector<std::int64_t> arrivals_since(Database& database, std::string& snapshot) = 0;
  /// Returns the most bytes that an index allows in a job's id, user or batch.
  [[nodiscard]] virtual std::size_t longest_name() const = 0;
};

}  // namespace fairfeed::store
