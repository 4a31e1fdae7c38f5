// The limits at the root of a policy, with the number of workers: what all jobs compete for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/node.h"
#include "sim/job.h"

namespace fairfeed::sim {

/// A job's largest fraction of any part of the machine, in billionths. With no machine, a job is a whole one.
using Size = std::uint32_t;
inline constexpr double whole_machine = 1e9;

class Machine {
 public:
  Machine(const core::Node& root, std::size_t max_running);

  [[nodiscard]] bool is_limited() const { return limited_; }

  /// Counts a job that has just started from `line`.
  Size take(const core::Node& line, Duration runtime);

  /// Of its busiest part. With no machine, the most that was ever in use stands for its size.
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
  bool limited_;
};

}  // namespace fairfeed::sim
