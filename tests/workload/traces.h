// A trace, from text to lines that a test can compare.
#pragma once

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "text/input_error.h"
#include "workload/trace.h"

namespace fairfeed::workload {

inline Trace trace_in(std::string_view bytes, std::vector<std::string> labels = {},
                      std::map<std::string, Column> columns = {}, std::size_t piece = 4'096) {
  const auto read = [&](std::span<char> buffer) {
    const std::size_t count = bytes.copy(buffer.data(), std::min(buffer.size(), piece));
    bytes.remove_prefix(count);
    return count;
  };
  return read_trace({"log", read, std::move(labels), std::move(columns), true});
}

/// "ID USER ARRIVAL RUNTIME ESTIMATE", in seconds, and then each label that was asked for.
inline std::vector<std::string> rows_of(const Trace& trace) {
  std::vector<std::string> rows;
  for (const Trace::Job& job : trace.jobs) {
    std::ostringstream row;
    row << trace.ids[rows.size()] << ' ' << trace.users[trace.kinds[job.kind].user];
    for (const std::chrono::duration<double> time : {job.arrival, job.runtime, job.estimate})
      row << ' ' << time.count();
    for (const std::string& name : trace.label_names) {
      if (name != "user") row << ' ' << trace.label(job.kind, name);
    }
    rows.push_back(row.str());
  }
  return rows;
}

inline std::map<Skip, std::int64_t> skips_of(const Trace& trace) {
  std::map<Skip, std::int64_t> counts;
  for (const auto& [reason, rows] : trace.skipped) counts[reason] = rows.count;
  return counts;
}

inline std::string trace_error(std::string_view bytes, std::map<std::string, Column> columns = {}) {
  try {
    trace_in(bytes, {"cpus", "memory"}, std::move(columns));
  } catch (const text::InputError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace fairfeed::workload
