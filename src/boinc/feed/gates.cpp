#include "boinc/feed/gates.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "boinc/feed/slot_quota.h"
#include "core/limits.h"

namespace fairfeed::boinc {
namespace {

double per_second(const Rate& rate) { return rate.count / rate.per.count(); }
double burst_of(const Rate& rate) { return rate.burst == 0 ? rate.count : static_cast<double>(rate.burst); }

}  // namespace

// A gate that has once been divided stays in `divided_`, since the tree remembers what was set for it.
Slots Gates::divide(const Weights& weights, feeder::Feeder& feeder, core::Time now) {
  if (weights.size() == 1 && divided_.empty()) return {};
  if (weights == weights_ && catalog_.streams_made() == streams_made_ && now < next_survey_) return {};
  weights_ = weights;
  streams_made_ = catalog_.streams_made();
  next_survey_ = now + std::chrono::seconds{1};

  Slots excess;
  for (const auto& [path, gated] : survey(weights)) {
    if (gated.weights.size() == 1 && !divided_.contains(path)) continue;
    if (std::exchange(divided_[path], gated).weights == gated.weights) continue;
    if (!gated.node->limit.capacity.empty()) set_limit(path, gated, feeder, excess);
    if (!gated.node->rates.empty()) set_rate(path, gated, feeder);
  }
  return excess;
}

std::map<Path, Gates::Gated> Gates::survey(const Weights& weights) const {
  std::map<Path, Gated> all;
  catalog_.for_each_stream([&](const StreamInfo& stream) {
    const auto visit = [&](const Path& path, const policy::NodeSpec& node) {
      if (node.limit.capacity.empty() && node.rates.empty()) return;
      Gated& gated = all[path];
      gated.node = &node;
      gated.weights[class_of(stream.id)] = weights.at(class_of(stream.id));
    };
    visit({}, spec_.node(spec_.root));
    for (const Step& step : *stream.route)
      visit(step.path, spec_.node(step.parent->child_for(step.path.back())));
  });
  return all;
}

// Each class gets room for one job at least. A limit on a job's own FLOPs or priority stays whole, as a part
// of it might not hold one job.
void Gates::set_limit(const Path& path, const Gated& gated, feeder::Feeder& feeder, Slots& excess) const {
  const auto is_divisible = [&](const std::string& resource) {
    return spec_.demand[resource] > 0 && resource != "flops" && resource != "priority";
  };
  auto jobs = static_cast<double>(occupants_.size());
  for (const auto& [resource, amount] : gated.node->limit.capacity) {
    if (is_divisible(resource)) jobs = std::min(jobs, std::floor(amount / spec_.demand[resource]));
  }
  const bool binds = jobs < static_cast<double>(occupants_.size());

  for (const auto& [id, given] : apportion(static_cast<std::size_t>(jobs), gated.weights)) {
    const std::size_t part = std::max<std::size_t>(given, 1);
    Resources capacity = gated.node->limit.capacity;
    for (const auto& [resource, amount] : gated.node->limit.capacity) {
      if (binds && is_divisible(resource))
        capacity.set(resource, spec_.demand[resource] * static_cast<double>(part));
    }
    feeder.set_limit(in_class(id, path), capacity);

    const Slots held = most_crowded_first(occupants_, [&, of = id](const Occupant& one) {
      return one.host_class == of && (path.empty() || (one.route->size() >= path.size() &&
                                                       (*one.route)[path.size() - 1].path == path));
    });
    if (binds && held.size() > part)
      excess.insert(excess.end(), held.begin(), held.end() - static_cast<std::ptrdiff_t>(part));
  }
}

// Several rates become one, which has the slowest pace and the smallest burst among them.
void Gates::set_rate(const Path& path, const Gated& gated, feeder::Feeder& feeder) {
  const Rate& slowest = *std::ranges::min_element(gated.node->rates, {}, per_second);
  const double burst = burst_of(*std::ranges::min_element(gated.node->rates, {}, burst_of));
  double sum = 0;
  for (const auto& [id, weight] : gated.weights) sum += weight;
  const double slowest_allowed = 1 / std::chrono::duration<double>{limits::max_refill / 2}.count();

  for (const auto& [id, weight] : gated.weights) {
    const double part = std::min(std::max(weight / sum, slowest_allowed / per_second(slowest)), 1.0);
    feeder.set_rate(in_class(id, path),
                    Rate{slowest.count * part, slowest.per,
                         std::max<std::int64_t>(static_cast<std::int64_t>(burst * part), 1)});
  }
}

}  // namespace fairfeed::boinc
