// The flags of `fairfeed simulate` and `fairfeed tune`, as typed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/policy_options.h"

namespace fairfeed::cli {

struct TraceFlags {
  std::string trace;
  std::vector<std::string> columns;
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::optional<std::string> workers;
  std::vector<std::string> machines;
  std::optional<std::string> preempt;
  bool ignore_estimates = false;
  PolicyFlags policy;
  bool json = false;
};

struct SimulateFlags : TraceFlags {
  std::vector<std::string> policies;
  std::optional<std::string> from_queue;
  std::optional<std::string> since;
  std::optional<std::string> jobs_out;
  std::optional<std::string> report;
  std::vector<std::string> words;  ///< all of the command line after the program
};

struct TuneFlags : TraceFlags {
  std::vector<std::string> vary;
  std::string minimize;
  std::optional<std::string> split;
  std::optional<std::string> out;
};

}  // namespace fairfeed::cli
