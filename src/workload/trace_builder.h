// What the readers of each format of trace have in common.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "workload/problems.h"
#include "workload/trace.h"

namespace fairfeed::workload {

struct TraceRow {
  Location where;
  std::string_view id;  ///< if empty, the job's position in the trace is used
  std::string_view user;
  std::optional<core::Duration> arrival;  ///< nullopt means the start of the trace
  core::Duration runtime{};
  core::Duration estimate{};
  core::Duration timeout{};  ///< the job is killed after this long; zero for no limit
  std::int64_t priority = 0;
  std::vector<std::string> labels;  ///< one for each of TraceBuilder::labels
};

class TraceBuilder {
 public:
  TraceBuilder(const TraceFile& file, Problems& problems);

  /// Returns the labels that a reader must supply: those requested, except the ones that TraceRow has.
  [[nodiscard]] const std::vector<std::string>& labels() const { return supplied_; }

  void add(const TraceRow& row);
  /// Takes the run time of `row` for the job with that index, if it is longer.
  void lengthen(std::size_t job, const TraceRow& row);
  void skip(Skip reason, Location where) { trace_.skipped[reason].add(where.line); }

  /// Returns the trace so far, so that a reader can set facts about the whole file.
  Trace& trace() { return trace_; }

  /// Declares that the arrivals are dates, so that the earliest one becomes time zero.
  void use_dates() { dated_ = true; }

  Trace finish();

 private:
  std::string_view first_spelling_of(std::string_view user);
  void append_member(const TraceRow& row, std::string_view name, std::string_view id);

  Problems& problems_;
  Trace trace_;
  std::vector<std::string> supplied_;
  std::vector<std::string> members_;
  bool keep_ids_;
  std::function<void(std::size_t)> progress_;
  bool dated_ = false;
  TextIndex users_;
  std::unordered_map<std::string, std::string> spellings_;  // of the users whose names are not ASCII
  TextIndex kinds_;
  std::string key_;
};

// Both round to microseconds. For a value out of range they throw std::invalid_argument, with a phrase.
core::Duration checked_runtime(std::chrono::duration<double> seconds);
core::Duration checked_arrival(std::chrono::duration<double> seconds);

// Each format has a reader. Each `looks_like` function detects its format from a file's first lines.
bool looks_like_swf(const std::vector<std::string>& lines);
bool looks_like_sacct(const std::vector<std::string>& lines, const TraceFile& file);
bool looks_like_sacct_json(std::string_view head);
bool looks_like_pbs(const std::vector<std::string>& lines);
bool looks_like_grid_engine(const std::vector<std::string>& lines);
bool looks_like_workload(const std::vector<std::string>& lines);
void read_swf(Lines& lines, TraceBuilder& builder, Problems& problems);
void read_sacct(Lines& lines, const TraceFile& file, TraceBuilder& builder, Problems& problems);
void read_sacct_json(Lines& lines, const TraceFile& file, TraceBuilder& builder, Problems& problems);
void read_pbs(Lines& lines, const TraceFile& file, TraceBuilder& builder, Problems& problems);
void read_grid_engine(Lines& lines, const TraceFile& file, TraceBuilder& builder, Problems& problems);
void read_workload(Lines& lines, TraceBuilder& builder);
void read_table_trace(Lines& lines, const TraceFile& file, TraceBuilder& builder, Problems& problems);

/// If these first lines are of a known format that has no reader, returns its name and what to do instead.
std::optional<std::string> why_unreadable(const std::vector<std::string>& lines);

}  // namespace fairfeed::workload
