// A file as a run of records with named fields, whatever its format.
#pragma once

#include <memory>
#include <string>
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
};

class Records {
 public:
  virtual ~Records() = default;

  /// False at the end. Blank records are passed over; malformed ones go to the Problems and are passed over.
  virtual bool next(Record& record) = 0;

  [[nodiscard]] virtual text::DecimalMark decimal_mark() const { return text::DecimalMark::point; }
};

/// CSV or TSV. The header is the first line that names every column in `required`; lines above are a title.
std::unique_ptr<Records> read_table(Lines& lines, const std::vector<std::string>& required,
                                    Problems& problems);

/// One JSON object on each line. A value that is a list or an object is kept as JSON text.
std::unique_ptr<Records> read_json_lines(Lines& lines, Problems& problems);

}  // namespace fairfeed::workload
