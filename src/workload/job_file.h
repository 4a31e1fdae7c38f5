// Job files: CSV, TSV or JSON Lines in, checked jobs out. docs/job-files.md is the format.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "job/job.h"
#include "text/numbers.h"
#include "workload/lines.h"
#include "workload/problems.h"

namespace fairfeed::workload {

/// One row of a job file. Every column that fairfeed does not read for itself is among its labels.
struct JobRow : job::Spec {
  Location where;
  // A value that is filled in wins over a flag, even if it is zero.
  bool has_priority = false;
  bool has_timeout = false;
  bool has_retries = false;
};

struct JobFile {
  std::string name;  ///< for messages
  ReadBytes read;
  /// The columns that every job must fill besides command, as text::folded gives their names.
  std::vector<std::string> required;
  /// The user of every job if the file has no such column. If this is set, no row of that column may be
  /// empty.
  std::string usual_user;
  bool is_a_list = false;  ///< Each line is a command, except for blank ones and those that start with #.
};

// These throw std::invalid_argument with a phrase about the value.
std::int64_t parse_priority(std::string_view value, text::DecimalMark mark);
core::Duration parse_timeout(std::string_view value, text::DecimalMark mark);

/// Calls `take` for each good job, in order, and adds each bad one to `problems`.
void read_jobs(const JobFile& file, Problems& problems, const std::function<void(const JobRow&)>& take);

}  // namespace fairfeed::workload
