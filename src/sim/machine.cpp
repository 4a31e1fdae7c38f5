#include "sim/machine.h"

#include <algorithm>
#include <cmath>

namespace fairfeed::sim {

Machine::Machine(const core::Node& root, const core::Nodes::Fleet& fleet, std::size_t max_running)
    : root_(root) {
  const bool slots_are_fewer = max_running == 0 || (fleet.slots > 0 && fleet.slots < max_running);
  workers_.capacity = static_cast<double>(slots_are_fewer ? fleet.slots : max_running);
  limited_ = workers_.capacity > 0 || !fleet.resources.empty();
  for (const core::Int128 amount : fleet.resources) resources_.push_back({static_cast<double>(amount)});
  const auto add = [&](const core::Limit& limit) {
    for (const core::Limit::Stock& stock : limit.stocks()) {
      if (stock.capacity == 0) continue;
      resources_.resize(std::max(resources_.size(), stock.id + 1));
      double& capacity = resources_[stock.id].capacity;
      const auto amount = static_cast<double>(stock.capacity);
      capacity = capacity == 0 ? amount : std::min(capacity, amount);
      limited_ = true;
    }
  };
  if (root.limit) add(*root.limit);
  for (const std::shared_ptr<core::Limit>& pool : root.pools) add(*pool);
}

Size Machine::take(const core::Node& line, Duration runtime) {
  double size = workers_.take(1, static_cast<double>(root_.running), runtime);
  const std::vector<core::Amount>& demand = shape_of(line).demand;
  if (resources_.size() < demand.size()) resources_.resize(demand.size());
  for (core::ResourceId id = 0; id < demand.size(); ++id) {
    const double in_use = resources_[id].capacity > 0 ? 0 : static_cast<double>(root_.held[id]);
    size = std::max(size, resources_[id].take(static_cast<double>(demand[id]), in_use, runtime));
  }
  return static_cast<Size>(std::ceil((limited_ ? std::min(size, 1.0) : 1) * whole_machine));
}

double Machine::utilization(Duration makespan) const {
  const auto used = [&](const Part& part) {
    const double available = (limited_ ? part.capacity : part.peak) * static_cast<double>(makespan.count());
    return available > 0 ? part.work / available : 0;
  };
  double busiest = 0;
  for (const Part& part : resources_) busiest = std::max(busiest, used(part));
  return limited_ || busiest == 0 ? std::max(busiest, used(workers_)) : busiest;
}

double Machine::Part::take(double amount, double in_use, Duration runtime) {
  peak = std::max(peak, in_use);
  work += amount * static_cast<double>(runtime.count());
  return capacity > 0 ? amount / capacity : 0;
}

}  // namespace fairfeed::sim
