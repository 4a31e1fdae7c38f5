#include "queue/peak_use.h"

#include <algorithm>

namespace fairfeed::queue {

void PeakUse::add(core::Duration start, core::Duration length, const Resources& need) {
  slots_.push_back({start, length});
  for (const auto& [name, amount] : need) uses_[name].push_back({start, length, amount});
}

Resources PeakUse::resources() const {
  Resources most;
  for (const auto& [name, uses] : uses_) most.set(name, most_at_once(uses));
  return most;
}

policy::Spec PeakUse::as_limit_on(policy::Spec spec) const {
  const std::set<std::string> limited = spec.resources();
  for (const auto& [name, amount] : resources()) {
    if (limited.contains(name)) continue;
    spec.nodes.at(spec.root).limit.capacity.set(name, amount);
    spec.demand.set(name, 0);
  }
  return spec;
}

// Starts and run times come from different clocks, so two jobs that ran one after the other in a slot can
// seem to overlap. Each is therefore shortened a little.
double PeakUse::most_at_once(const std::vector<Use>& uses) {
  std::vector<std::pair<core::Duration, double>> changes;
  double most = 0;
  for (const auto& [start, length, amount] : uses) {
    const core::Duration slack = std::min<core::Duration>(length / 10, std::chrono::milliseconds{20});
    changes.insert(changes.end(), {{start, amount}, {start + length - slack, -amount}});
    most = std::max(most, amount);
  }
  std::ranges::sort(changes);
  double held = 0;
  for (const auto& [time, change] : changes) most = std::max(most, held += change);
  return most;
}

}  // namespace fairfeed::queue
