// The settings of a policy that keep preemption from thrashing. docs/policies.md describes them.
#pragma once

#include <chrono>

#include "core/units.h"

namespace fairfeed::core {

struct PreemptionRules {
  bool operator==(const PreemptionRules&) const = default;

  /// A job is not stopped before it has run this long.
  Duration min_runtime = std::chrono::minutes{1};
  /// Nor before it has run this long, times the part of the machines that its stop would leave unused.
  Duration min_runtime_wide = std::chrono::hours{4};
  /// Nor for a job that has lacked room for less than this.
  Duration min_wait = std::chrono::seconds{10};
  /// The run time that a job is taken to lose by a stop.
  Duration restart_cost = std::chrono::minutes{2};
  /// After this many stops a job runs to its end.
  int max_stops = 5;
  /// The most work that stops may cost, as a part of all work.
  double max_lost = 0.01;
};

}  // namespace fairfeed::core
