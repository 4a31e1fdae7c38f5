// All that the simulated jobs compete for, taken as one machine: the limits at the policy's root, the
// machines' resources, and the workers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/node.h"
#include "sim/job.h"

namespace fairfeed::sim {

/// A job's largest fraction of any machine resource, in billionths. If nothing is limited it is
/// whole_machine.
using Size = std::uint32_t;
inline constexpr double whole_machine = 1e9;

class Machine {
 public:
  /// `fleet` is what the machines have together, at the most.
  Machine(const core::Node& root, const core::Nodes::Fleet& fleet, std::size_t max_running);

  [[nodiscard]] bool is_limited() const { return limited_; }

  /// Records a job that has just started from `line`, and returns its size.
  Size take(const core::Node& line, Duration runtime);

  /// Returns the utilization of the busiest resource. If nothing is limited, peak use stands in for capacity.
  [[nodiscard]] double utilization(Duration makespan) const;

 private:
  struct Part {
    double capacity = 0;  // zero if the root does not limit it
    double peak = 0;
    double work = 0;

    double take(double amount, double in_use, Duration runtime);
  };

  const core::Node& root_;
  Part workers_;
  std::vector<Part> resources_;  // by core::ResourceId
  bool limited_ = false;
};

}  // namespace fairfeed::sim
