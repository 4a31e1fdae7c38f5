// What a kind of database must do for database.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fairfeed::store {

class DatabaseError : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    other,
    damaged,
    contended,  ///< another's transaction has the row, or the key
    lost,       ///< the connection is of no more use, and a commit on its way may or may not have landed
  };

  explicit DatabaseError(const std::string& message, Kind kind = Kind::other)
      : runtime_error(message), kind_(kind) {}
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

/// Any other exception is of the kind `other`.
inline DatabaseError::Kind kind_of(const std::exception& error) {
  const auto* of_database = dynamic_cast<const DatabaseError*>(&error);
  return of_database == nullptr ? DatabaseError::Kind::other : of_database->kind();
}

/// A write did not find the row that the queue's one writer knew to be there.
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

/// See Statement.
class Cursor {
 public:
  using ByIndex = std::function<void(std::size_t)>;

  virtual ~Cursor() = default;
  virtual void start(Values values) = 0;
  virtual bool step() = 0;
  virtual void reset() = 0;
  [[nodiscard]] virtual std::int64_t changes() const = 0;
  virtual void post(Values values, bool one_row) = 0;

  /// `start_for` calls `start`.
  virtual void each_of(std::size_t count, const ByIndex& start_for, const ByIndex& visit) = 0;

  [[nodiscard]] virtual bool is_null(int column) const = 0;
  [[nodiscard]] virtual std::int64_t integer(int column) const = 0;
  [[nodiscard]] virtual double real(int column) const = 0;
  [[nodiscard]] virtual std::string_view text(int column) const = 0;
};

enum class Brand : std::uint8_t { sqlite, postgres };

/// See Database.
class Driver {
 public:
  virtual ~Driver() = default;
  [[nodiscard]] virtual Brand brand() const = 0;
  virtual std::unique_ptr<Cursor> prepare(std::string_view sql, bool is_scan) = 0;
  virtual void execute(const char* script) = 0;

  virtual void begin(bool to_write) = 0;
  virtual void commit() = 0;
  virtual void roll_back() noexcept = 0;
  [[nodiscard]] virtual bool in_transaction() const = 0;

  virtual void begin_part() = 0;
  virtual void keep_part() = 0;
  virtual void undo_part() = 0;
  virtual void settle(bool patiently) = 0;
};

}  // namespace fairfeed::store
