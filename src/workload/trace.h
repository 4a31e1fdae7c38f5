// A history of jobs, in memory, whatever its format was. docs/traces.md has the formats.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.h"
#include "text/numbers.h"
#include "workload/lines.h"
#include "workload/texts.h"

namespace fairfeed::workload {

/// Why a row cannot be simulated.
enum class Skip : std::uint8_t {
  job_step,
  never_started,
  no_runtime,
  no_cpus,
  no_arrival,
  no_user,
  too_wide,
  repeated,
  total
};

/// Counts the rows that were skipped or adjusted for one reason, and remembers the line of the first.
struct Rows {
  void add(std::int64_t line) {
    if (count++ == 0) first_line = line;
  }

  std::int64_t count = 0;
  std::int64_t first_line = 0;
};

/// Jobs are of one *kind* if they agree in user, in priority and in every label that was asked for. So a
/// policy reads each kind once, and a job takes 32 bytes.
struct Trace {
  struct Job {
    core::Duration arrival{};
    core::Duration runtime{};
    core::Duration estimate{};  ///< zero if none was given
    std::uint32_t kind = 0;
  };
  struct Kind {
    std::int64_t priority = 0;
    std::int64_t first_line = 0;
    std::uint32_t user = 0;
  };

  /// Returns a kind's value for a label, or "" if it has none or TraceFile::labels did not ask for it.
  [[nodiscard]] std::string_view label(std::uint32_t kind, std::string_view name) const;

  std::string file;
  std::vector<Job> jobs;  ///< in the order of the file
  Texts ids;              ///< one for each job, if TraceFile::keep_ids is set
  Texts users;
  std::vector<Kind> kinds;
  std::vector<std::string> label_names;
  Texts label_values;  ///< one entry for each kind, in which a NUL follows each value
  text::DecimalMark mark = text::DecimalMark::point;

  bool needs_machine = false;  ///< the format is SWF, which needs the machine's number of CPUs
  std::optional<double> machine_cpus;
  std::map<Skip, Rows> skipped;
  Rows cut_short;   ///< jobs that were killed at their time limits
  Rows unfinished;  ///< jobs that were still running when the log was made

  std::optional<core::Duration>
      origin;                        ///< the date of time zero, as the time since 1970, if the log has dates
  std::vector<std::string> notices;  ///< what the reader guessed or doubts, in phrases that are safe to print
};

/// Keeps the jobs that arrive at `from` or later, and before `to`. The trace then starts with the first of
/// them.
void cut(Trace& trace, core::Duration from, core::Duration to);

/// Maps one of fairfeed's columns to a column of someone else's table, as --column does.
struct Column {
  std::string theirs;  ///< the table's name for it, after text::folded; empty if the table lacks it
  std::string unit;    ///< the unit of its numbers, such as "ms"; may be empty
};

struct TraceFile {
  std::string name;  ///< for messages
  ReadBytes read;
  std::vector<std::string> labels{};  ///< the labels to keep, after text::folded
  std::map<std::string, Column> columns{};
  bool keep_ids = false;

  /// Called now and then with the number of jobs read so far. It may throw.
  std::function<void(std::size_t)> progress{};
};

/// Returns whether a column of this name is read whatever the policy is.
bool is_part_of_every_job(std::string_view name);

/// Reads a trace, and detects its format from the content. Throws text::InputError.
Trace read_trace(const TraceFile& file);

}  // namespace fairfeed::workload
