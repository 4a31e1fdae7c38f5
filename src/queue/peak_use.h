// Finds the most slots and resources that past jobs used at once. A queue keeps no record of its past
// workers, so a replay of its history takes this peak for the size of the machine.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/units.h"
#include "policy/spec.h"

namespace fairfeed::queue {

class PeakUse {
 public:
  void add(core::Duration start, core::Duration length, const Resources& need);

  [[nodiscard]] std::size_t workers() const { return static_cast<std::size_t>(most_at_once(slots_)); }
  [[nodiscard]] Resources resources() const;

  /// Returns `spec` with a limit at its root, set to the peak, for each resource that it does not limit.
  [[nodiscard]] policy::Spec as_limit_on(policy::Spec spec) const;

 private:
  struct Use {
    core::Duration start{};
    core::Duration length{};
    double amount = 1;
  };

  static double most_at_once(const std::vector<Use>& uses);

  std::vector<Use> slots_;
  std::map<std::string, std::vector<Use>> uses_;
};

}  // namespace fairfeed::queue
