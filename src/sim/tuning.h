// The parts of a search for better settings that do not depend on where the policies come from.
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

/// The first `fraction` of `jobs`, which are by arrival, and the rest. Those that arrive at the instant of
/// the cut are dealt to both parts evenly, user by user.
Split split(std::span<const Job> jobs, std::size_t users, double fraction);

/// Something to minimize.
struct Goal {
  std::string_view name;  ///< as in JSON, without the "_s" of a time
  bool is_time = false;
  double (*of_figures)(const Figures&) = nullptr;  ///< of one user or of all; or else
  double (*of_metrics)(const Metrics&) = nullptr;

  /// Nothing if the user had no jobs.
  [[nodiscard]] std::optional<double> score(const Metrics& metrics, std::optional<UserId> user) const;
};

std::span<const Goal> goals();

}  // namespace fairfeed::sim
