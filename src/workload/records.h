// A file as a run of records with named fields, whatever its format.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/numbers.h"
#include "workload/lines.h"
#include "workload/problems.h"

namespace fairfeed::workload {

struct Field {
  std::string name;  ///< text::folded
  std::string value;
};

struct Record {
  Location where;
  std::vector<Field> fields;
  std::size_t missing = 0;  ///< so many of the last fields are empty because the row ended before them
};

class Records {
 public:
  virtual ~Records() = default;

  /// False at the end. Blank records are passed over; malformed ones go to the Problems and are passed over.
  virtual bool next(Record& record) = 0;

  [[nodiscard]] virtual text::DecimalMark decimal_mark() const { return text::DecimalMark::point; }
};

struct Wanted {
  std::vector<std::string> required{};                                 ///< columns; text::folded
  std::string_view advice = "Name each column in the first row";       ///< for when one is missing
  std::string_view example = R"({"user": "ann", "command": "make"})";  ///< of a line of JSON
};

/// Its content says which of those below it is.
std::unique_ptr<Records> open_records(Lines& lines, const Wanted& wanted, Problems& problems);

/// CSV or TSV. The header is the first line that names every required column; lines above are a title.
std::unique_ptr<Records> read_table(Lines& lines, const Wanted& wanted, Problems& problems);

/// One JSON object on each line. A value that is a list or an object is kept as JSON text.
std::unique_ptr<Records> read_json_lines(Lines& lines, const Wanted& wanted, Problems& problems);

/// For a record that leaves a required column empty.
std::string why_required(std::string_view name);

}  // namespace fairfeed::workload
