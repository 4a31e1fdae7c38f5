#include "workload/trace.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/limits.h"
#include "text/input_error.h"
#include "workload/trace_builder.h"

namespace fairfeed::workload {

std::string_view Trace::label(std::uint32_t kind, std::string_view name) const {
  std::string_view values = label_values[kind];
  for (const std::string& kept : label_names) {
    const std::size_t end = values.find('\0');
    if (kept == name) return values.substr(0, end);
    values.remove_prefix(end + 1);
  }
  return {};
}

namespace {

void read_by_lines(Lines& lines, const TraceFile& file, TraceBuilder& builder, Problems& problems) {
  const std::vector<std::string> start = lines.peek(limits::max_lines_above_header + 1);
  const auto refuse_columns = [&](std::string_view format) {
    if (file.columns.empty()) return;
    problems.stop({file.name, 1},
                  fmt::format("this is {}, which has no columns; leave --column out", format));
  };

  if (looks_like_swf(start)) {
    refuse_columns("an SWF log");
    return read_swf(lines, builder, problems);
  }
  if (looks_like_pbs(start)) return read_pbs(lines, file, builder, problems);
  if (looks_like_grid_engine(start)) return read_grid_engine(lines, file, builder, problems);
  try {
    if (looks_like_workload(start)) {
      refuse_columns("a described workload");
      return read_workload(lines, builder);
    }
    if (looks_like_sacct(start, file)) return read_sacct(lines, file, builder, problems);
    read_table_trace(lines, file, builder, problems);
  } catch (const text::InputError&) {
    const std::optional<std::string> cause = why_unreadable(start);
    if (cause && builder.trace().jobs.empty()) Problems{}.stop({file.name, 1}, *cause);
    throw;
  }
}

}  // namespace

Trace read_trace(const TraceFile& file) {
  Problems problems;
  Lines lines{file.name, file.read, problems};
  TraceBuilder builder{file, problems};
  (looks_like_sacct_json(lines.head()) ? read_sacct_json : read_by_lines)(lines, file, builder, problems);
  problems.throw_if_any();
  return builder.finish();
}

}  // namespace fairfeed::workload
