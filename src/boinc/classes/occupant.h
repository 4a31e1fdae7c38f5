// A job in one of the array's slots.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "boinc/classes/groups.h"
#include "feeder/job.h"
#include "policy/classifier.h"

namespace fairfeed::boinc {

using policy::Step;

/// The way to a leaf of the policy. All the jobs of a leaf share one Route object.
using Route = std::vector<Step>;

struct Occupant {
  /// Returns how much BOINC's scheduler prefers the job, on any host that can take it.
  [[nodiscard]] std::int64_t score() const {
    return std::int64_t{shown_priority} + (job.hr_class > 0 ? 1 : 0);
  }

  Job job;
  int attempt = 0;
  std::shared_ptr<const Route> route;
  std::shared_ptr<Group> group;
  ClassId host_class = 0;  ///< the class that it was picked in, which its group may have left since
  core::Time since;
  std::size_t outlasted = 0;  ///< how many other jobs have been taken since then
  bool is_probe = false;
  std::int32_t shown_priority = job.priority;  ///< what its slot says, which is lower for some probes
};

/// The job in each slot, indexed by slot number.
using Occupants = std::vector<std::optional<Occupant>>;
using Slots = std::vector<std::size_t>;

}  // namespace fairfeed::boinc
