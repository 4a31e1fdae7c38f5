// What the readers of each format of trace have in common.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "workload/problems.h"
#include "workload/trace.h"

namespace fairfeed::workload {

struct TraceRow {
  Location where;
  std::string_view id;  ///< empty for its number
  std::string_view user;
  std::optional<core::Duration> arrival;  ///< nothing for the very start
  core::Duration runtime{};
  core::Duration estimate{};
  core::Duration timeout{};  ///< it is killed then, unless this is zero
  std::int64_t priority = 0;
  std::vector<std::string> labels;  ///< one for each of TraceBuilder::labels
};

class TraceBuilder {
 public:
  TraceBuilder(const TraceFile& file, Problems& problems);

  /// Those that a reader must supply: all that were asked for but the members of TraceRow.
  [[nodiscard]] const std::vector<std::string>& labels() const { return supplied_; }

  void add(const TraceRow& row);
  void skip(Skip reason, Location where) { trace_.skipped[reason].add(where.line); }

  /// For what a format knows of the whole.
  Trace& trace() { return trace_; }

  /// The arrivals are dates, so the first is time zero.
  void use_dates() { dated_ = true; }

  Trace finish();

 private:
  void append_member(const TraceRow& row, std::string_view name, std::string_view id);

  Problems& problems_;
  Trace trace_;
  std::vector<std::string> supplied_;
  std::vector<std::string> members_;
  bool keep_ids_;
  std::function<void(std::size_t)> progress_;
  bool dated_ = false;
  TextIndex users_;
  TextIndex kinds_;
  std::string key_;
};

// These throw std::invalid_argument with a phrase about the value.
core::Duration checked_runtime(std::chrono::duration<double> seconds);
core::Duration checked_arrival(std::chrono::duration<double> seconds);

// The formats. Each `looks_like` is given the first lines of a file.
bool looks_like_swf(const std::vector<std::string>& lines);
bool looks_like_sacct(const std::vector<std::string>& lines);
bool looks_like_workload(const std::vector<std::string>& lines);
void read_swf(Lines& lines, TraceBuilder& builder, Problems& problems);
void read_sacct(Lines& lines, const TraceFile& file, TraceBuilder& builder, Problems& problems);
void read_workload(Lines& lines, TraceBuilder& builder);
void read_table_trace(Lines& lines, const TraceFile& file, TraceBuilder& builder, Problems& problems);

}  // namespace fairfeed::workload
