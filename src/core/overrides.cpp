#include "core/overrides.h"

namespace fairfeed::core {

Overrides& Overrides::at(std::span<const std::string> path) {
  Overrides* at = this;
  for (const std::string& key : path) {
    Overrides* next = at->find(key);
    at = next != nullptr ? next : at->below.emplace(key, std::make_unique<Overrides>()).first->second.get();
  }
  return *at;
}

Overrides* Overrides::find(const std::string& key) const {
  const auto found = below.find(key);
  return found == below.end() ? nullptr : found->second.get();
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the policy
void Overrides::prune(std::span<const std::string> path) {
  Overrides* child = path.empty() ? nullptr : find(path.front());
  if (child == nullptr) return;
  child->prune(path.subspan(1));
  if (!child->share && !child->paused && child->max_running == 0 && !child->limit &&
      child->out_of_budget.empty() && child->rates.empty() && !child->saved && child->below.empty()) {
    below.erase(path.front());
  }
}

void Overrides::set_share_of(const std::string& key, std::optional<Share> value) {
  Overrides& child = at({&key, 1});
  if (value) shares_below.insert(*value);
  if (child.share) shares_below.erase(shares_below.find(*child.share));
  child.share = value;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the policy
void Overrides::copy_settings(const Overrides& other) {
  share = other.share;
  paused = other.paused;
  max_running = other.max_running;
  if (other.limit) limit = std::make_unique<Resources>(*other.limit);
  rates = other.rates;
  shares_below = other.shares_below;
  for (const auto& [key, child] : other.below) at({&key, 1}).copy_settings(*child);
}

}  // namespace fairfeed::core
