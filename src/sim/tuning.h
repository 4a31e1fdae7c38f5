// The parts of `fairfeed tune` that do not depend on policy files: splitting a trace, and the goals.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "sim/metrics.h"

namespace fairfeed::sim {

struct Split {
  std::vector<Job> earlier;
  std::vector<Job> later;
};

/// Splits `jobs`, which are sorted by arrival, into the first `fraction` and the rest. Jobs that arrive at
/// the instant of the cut are divided between the parts in the same proportion for each user.
Split split(std::span<const Job> jobs, std::size_t users, double fraction);

/// A metric to minimize. Exactly one of its two functions is set.
struct Goal {
  std::string_view name;  ///< its key in JSON output, without the "_s" that ends a time's key
  bool is_time = false;
  double (*of_figures)(const Figures&) = nullptr;  ///< for a metric that also exists for each user
  double (*of_metrics)(const Metrics&) = nullptr;

  /// Returns the metric for `user`, or for all jobs if none is given. Returns nullopt if the user had no
  /// jobs.
  [[nodiscard]] std::optional<double> score(const Metrics& metrics, std::optional<UserId> user) const;
};

std::span<const Goal> goals();

}  // namespace fairfeed::sim
