#include "core/policy.h"

#include <stdexcept>
#include <utility>

#include "core/limits.h"

namespace fairfeed::core {

Share FairShareRule::share_of(std::string_view key) const {
  const auto found = shares.find(key);
  return found == shares.end() ? default_share : found->second;
}

Share FairShareRule::largest_share() const {
  Share largest = default_share;
  for (const auto& [key, share] : shares) {
    if (share.millionths() > largest.millionths()) largest = share;
  }
  return largest;
}

std::vector<std::string> Policy::labels() const {
  std::vector<std::string> names;
  for (const Policy* node = this; node->fair_share; node = node->each.get()) {
    names.push_back(node->fair_share->by);
  }
  return names;
}

Policy fifo() { return {}; }

Policy fair_share(FairShareRule rule, Policy each) {
  if (rule.burst < 0 || rule.burst > limits::max_burst) {
    throw std::invalid_argument("a burst must be from 0 to " + std::to_string(limits::max_burst));
  }
  if (each.labels().size() >= limits::max_policy_depth) {
    throw std::invalid_argument("a policy nests at most " + std::to_string(limits::max_policy_depth) +
                                " deep");
  }
  return {std::move(rule), std::make_shared<const Policy>(std::move(each))};
}

}  // namespace fairfeed::core
