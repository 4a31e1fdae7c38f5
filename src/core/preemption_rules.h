// The settings of a policy that keep preemption from thrashing. docs/policies.md describes them.
#pragma once

#include <chrono>

#include "core/units.h"

namespace fairfeed::core {

struct PreemptionRules {
  bool operator==(const PreemptionRules&) const = default;

  Duration min_runtime = std::chrono::minutes{1};  ///< A job is not stopped before it has run this long.
  Duration min_wait = std::chrono::seconds{10};    ///< Nor for a job that has lacked room for less than this.
  Duration restart_cost = std::chrono::minutes{2};  ///< The run time that a job is taken to lose by a stop.
  int max_stops = 5;                                ///< After this many stops a job runs to its end.
  double max_lost = 0.01;  ///< The most work that stops may cost, as a part of all work.
};

}  // namespace fairfeed::core
