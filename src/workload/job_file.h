// Job files: CSV, TSV or JSON Lines in, checked jobs out. docs/job-files.md is the format.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/units.h"
#include "text/numbers.h"
#include "workload/lines.h"
#include "workload/problems.h"

namespace fairfeed::workload {

struct Job {
  Location where;
  std::string user;
  std::string command;
  std::string id;  ///< empty if none was given
  std::string batch;
  std::optional<std::int64_t> priority;
  std::optional<core::Duration> timeout;  ///< zero for none
  std::optional<int> retries;
  std::vector<std::pair<std::string, std::string>> labels;
  text::DecimalMark mark = text::DecimalMark::point;  ///< of the numbers in its labels
};

struct JobFile {
  std::string name;  ///< for messages
  ReadBytes read;
  std::vector<std::string>
      required;  ///< columns that every job must fill besides user and command; text::folded
  bool needs_user = true;
};

// These throw std::invalid_argument with a phrase about the value.
std::int64_t parse_priority(std::string_view value, text::DecimalMark mark);
core::Duration parse_timeout(std::string_view value, text::DecimalMark mark);

/// Calls `take` for each good job, in order, and adds each bad one to `problems`.
void read_jobs(const JobFile& file, Problems& problems, const std::function<void(const Job&)>& take);

}  // namespace fairfeed::workload
