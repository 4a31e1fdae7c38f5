#include "workload/records.h"

#include <utility>

#include "text/display.h"
#include "text/utf8.h"

namespace fairfeed::workload {

std::unique_ptr<Records> open_records(Lines& lines, const Wanted& wanted, Problems& problems) {
  for (std::string line; lines.next(line);) {
    const std::string_view start = text::trimmed(line);
    if (start.empty()) continue;
    const bool json = start.starts_with('{');
    lines.put_back(std::move(line));
    if (json) return read_json_lines(lines, wanted, problems);
    break;
  }
  return read_table(lines, wanted, problems);
}

std::string why_required(std::string_view name) {
  return text::quote(name) + " is missing or empty; every job needs one";
}

}  // namespace fairfeed::workload
