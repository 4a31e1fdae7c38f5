// Reads a file as a sequence of records with named fields, whatever its format.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/numbers.h"
#include "workload/lines.h"
#include "workload/problems.h"

namespace fairfeed::workload {

struct Field {
  std::string name;  ///< normalized by text::folded
  std::string value;
};

struct Record {
  Location where;
  std::vector<Field> fields;
  std::size_t missing = 0;  ///< how many of the last fields are empty because the row ended early
};

class Records {
 public:
  virtual ~Records() = default;

  /// Reads the next record, or returns false at the end. Skips blank ones, and reports and skips bad ones.
  virtual bool next(Record& record) = 0;

  /// Returns `first`, which was just read, with the fields that it lacks and the next few records have.
  [[nodiscard]] virtual Record with_all_columns(Record first) { return first; }

  /// Returns the column names that the header has in another case than `Field::name`, as they are written.
  [[nodiscard]] virtual std::vector<std::string> spellings() const { return {}; }

  [[nodiscard]] virtual text::DecimalMark decimal_mark() const { return text::DecimalMark::point; }
};

struct Wanted {
  std::vector<std::string> required{};                                 ///< column names, after text::folded
  std::string_view advice = "Name each column in the first row";       ///< shown if a column is missing
  std::string_view example = R"({"user": "ann", "command": "make"})";  ///< shown for a bad line of JSON
  /// If no line names every required column, the header is the first whose names this accepts.
  std::function<bool(const std::vector<std::string>&)> accepts{};
};

/// Detects from the content whether the file is a table or JSON Lines, and returns the reader for it.
std::unique_ptr<Records> open_records(Lines& lines, const Wanted& wanted, Problems& problems);

/// Reads CSV or TSV. The header is the first line that names every required column; earlier lines are
/// skipped.
std::unique_ptr<Records> read_table(Lines& lines, const Wanted& wanted, Problems& problems);

/// Reads one JSON object from each line. A value that is a list or an object is kept as JSON text.
std::unique_ptr<Records> read_json_lines(Lines& lines, const Wanted& wanted, Problems& problems);

/// Returns the error message for a record that leaves the required column `name` empty.
std::string why_required(std::string_view name);

}  // namespace fairfeed::workload
