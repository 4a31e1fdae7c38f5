// A connection to a project's MariaDB or MySQL.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "boinc/log.h"
#include "boinc/project.h"

namespace fairfeed::boinc {

/// The database cannot be reached, or a query failed. The message is safe to print.
class DatabaseError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The result of a statement. A NULL cell reads as an empty string, or as the number 0.
class Rows {
 public:
  class Row {
   public:
    Row(const Rows& rows, std::size_t index) : rows_(&rows), first_(index * rows.columns_.size()) {}

    std::string_view operator[](std::size_t column) const;
    std::string_view operator[](std::string_view column) const;

    template <class Column>
    [[nodiscard]] std::int64_t whole(Column column) const {
      return to_whole((*this)[column]);
    }

    template <class Column>
    [[nodiscard]] double real(Column column) const {
      return to_real((*this)[column]);
    }

   private:
    static std::int64_t to_whole(std::string_view text);
    static double to_real(std::string_view text);

    const Rows* rows_;
    std::size_t first_;
  };

  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }
  [[nodiscard]] std::size_t size() const {
    return columns_.empty() ? 0 : (ends_.size() - 1) / columns_.size();
  }

  /// Returns how many rows an UPDATE statement changed.
  [[nodiscard]] std::uint64_t changed() const { return changed_; }

  /// Returns a view of a row, which is valid until this object is moved or destroyed.
  [[nodiscard]] Row operator[](std::size_t index) const { return {*this, index}; }
  [[nodiscard]] std::vector<Row> all() const;

 private:
  friend class Connection;

  std::vector<std::string> columns_;
  std::string cells_;
  std::vector<std::size_t> ends_{0};
  std::uint64_t changed_ = 0;
};

class Connection {
 public:
  Connection(Login login, Log& log) : login_(std::move(login)), log_(log) {}

  /// Runs `sql`, connecting first if necessary. Throws DatabaseError, after which the next call reconnects.
  /// Nothing is escaped, so callers put only numbers and validated index names into `sql`.
  Rows query(const std::string& sql);

 private:
  struct Close {
    void operator()(void* handle) const;
  };

  void connect();
  [[noreturn]] void fail(std::string_view action);

  Login login_;
  Log& log_;
  std::unique_ptr<void, Close> handle_;  // a MYSQL, whose struct name differs in MariaDB and MySQL
};

}  // namespace fairfeed::boinc
