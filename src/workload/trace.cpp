#include "workload/trace.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/limits.h"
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

Trace read_trace(const TraceFile& file) {
  Problems problems;
  Lines lines{file.name, file.read, problems};
  TraceBuilder builder{file, problems};
  const std::vector<std::string> start = lines.peek(limits::max_lines_above_header + 1);
  const auto refuse_columns = [&](std::string_view format) {
    if (file.columns.empty()) return;
    problems.stop({file.name, 1},
                  fmt::format("this is {}, which has no columns; leave --column out", format));
  };
  const auto runtime = file.columns.find("runtime");
  const bool may_be_sacct = runtime == file.columns.end() ||
                            (runtime->second.theirs.starts_with("elapsed") && runtime->second.unit.empty());

  if (looks_like_swf(start)) {
    refuse_columns("an SWF log");
    read_swf(lines, builder, problems);
  } else if (looks_like_workload(start)) {
    refuse_columns("a described workload");
    read_workload(lines, builder);
  } else if (may_be_sacct && looks_like_sacct(start)) {
    read_sacct(lines, file, builder, problems);
  } else {
    read_table_trace(lines, file, builder, problems);
  }
  problems.throw_if_any();
  return builder.finish();
}

}  // namespace fairfeed::workload
