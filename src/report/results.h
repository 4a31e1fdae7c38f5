// The results of simulating one trace under one or more policies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/metrics.h"

namespace fairfeed::report {

struct PolicyResult {
  std::string name;   ///< the policy's name as the user gave it
  std::string label;  ///< a shorter name, for a heading
  sim::Metrics metrics;
};

/// A note on rows of the trace that were skipped or adjusted.
struct Remark {
  std::string_view key;  ///< its key in the JSON output, which leaves it out if this is empty
  std::int64_t count = 0;
  std::string text;  ///< a sentence that is safe to print
  bool skipped = false;
};

struct Results {
  /// Returns the users who have jobs, in order of id, or the `most` with the most jobs if there are more.
  [[nodiscard]] std::vector<sim::UserId> busiest_users(std::size_t most) const;

  std::string trace;
  std::vector<std::string_view> users;  ///< the names, indexed by sim::UserId
  std::vector<PolicyResult> policies;   ///< at least one; each ran the same jobs
  std::vector<Remark> remarks;
  bool preempts = false;  ///< whether the jobs were preemptible

  // Only the page shows these.
  std::optional<core::Duration> origin;  ///< the date of time zero, as the time since 1970
  std::string command;                   ///< the command line that asked for the simulation
  std::vector<std::string> machines;     ///< what each policy's jobs ran on; empty if that is not known
};

}  // namespace fairfeed::report
