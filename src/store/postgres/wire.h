// Parameters and results in PostgreSQL's binary format.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "store/driver.h"

struct pg_result;

namespace fairfeed::store::postgres {

/// The parameters of one statement: a single row of values, or any number of rows as an array for each
/// column.
class Parameters {
 public:
  struct Sent {
    std::vector<unsigned> types;
    std::vector<const char*> data;
    std::vector<int> sizes;
  };

  Parameters() = default;
  explicit Parameters(bool as_arrays) : as_arrays_(as_arrays) {}
  explicit Parameters(Values row) { add(row); }

  void add(Values row);
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// Returns the arrays that libpq takes. Their pointers point into this object.
  Sent to_send();

 private:
  struct Column {
    Value::Type type;
    std::string array;
  };

  std::vector<Column> columns_;
  bool as_arrays_ = false;
  std::size_t rows_ = 0;
  std::size_t bytes_ = 0;
};

class Rows {
 public:
  explicit Rows(pg_result* result = nullptr);

  [[nodiscard]] pg_result* handle() const { return result_.get(); }
  [[nodiscard]] int count() const;
  [[nodiscard]] int width() const;
  [[nodiscard]] std::int64_t changes() const;
  [[nodiscard]] std::string_view verb() const;

  [[nodiscard]] bool is_null(int row, int column) const;

  /// Reads a boolean or an integer of any size. Throws for the type numeric, which is what `sum` returns.
  [[nodiscard]] std::int64_t integer(int row, int column) const;
  [[nodiscard]] double real(int row, int column) const;
  [[nodiscard]] std::string_view text(int row, int column) const;

 private:
  std::unique_ptr<pg_result, void (*)(pg_result*)> result_;
};

}  // namespace fairfeed::store::postgres
