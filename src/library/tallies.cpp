#include "library/tallies.h"

#include <algorithm>

#include "core/limits.h"

// NOLINTBEGIN(misc-no-recursion): as deep as the policy
namespace fairfeed::library {

void Tallies::open(const core::Node& line, const core::Tree& tree) {
  if (size_ > 2 * std::max(size_after_sweep_, limits::counted_keys)) {
    Path path;
    size_ = size_after_sweep_ = sweep(root_, path, tree);
  }
  make(line);
}

void Tallies::count_start(const core::Node& line, core::Duration wait, double cost) noexcept {
  count(line, [&](Counters& counters) {
    counters.recent_wait +=
        (wait - counters.recent_wait) / static_cast<double>(std::min<std::uint64_t>(++counters.started, 8));
    counters.total_wait += wait;
    counters.longest_wait = std::max<std::chrono::duration<double>>(counters.longest_wait, wait);
    counters.cost += cost;
  });
}

Counters Tallies::at(const Path& path, const core::Tree& tree) const {
  const Tally* tally = &root_;
  for (auto key = path.begin(); key != path.end() && tally != nullptr; ++key) {
    const auto found = tally->below.find(*key);
    tally = found == tally->below.end() ? nullptr : found->second.get();
  }
  Counters counters = tally == nullptr ? Counters{} : tally->counters;
  for (const core::Node* node : tree.nodes_at(path)) {
    counters.waiting += node->waiting;
    counters.running += node->running;
  }
  return counters;
}

Tallies::Tally* Tallies::find(const core::Node& node) noexcept {
  if (node.parent == nullptr) return &root_;
  Tally* above = find(*node.parent);
  if (above == nullptr || !node.rule) return above;
  const auto found = above->below.find(node.key);
  return found == above->below.end() ? nullptr : found->second.get();
}

Tallies::Tally* Tallies::deepest_for(const core::Node& line) noexcept {
  Tally* tally = find(line);
  return tally != nullptr ? tally : deepest_for(*line.parent);
}

Tallies::Tally& Tallies::make(const core::Node& node) {
  if (node.parent == nullptr) return root_;
  Tally& above = make(*node.parent);
  if (!node.rule) return above;
  auto found = above.below.find(node.key);
  if (found == above.below.end()) {
    found = above.below.emplace(node.key, std::make_unique<Tally>(Tally{.parent = &above})).first;
    ++size_;
    ++keys_made_;
  }
  found->second->last_opened = keys_made_;
  return *found->second;
}

// Returns how many tallies are left below this one.
std::size_t Tallies::sweep(Tally& tally, Path& path, const core::Tree& tree) {
  std::size_t left = 0;
  std::erase_if(tally.below, [&](const auto& child) {
    path.push_back(child.first);
    const Counters now = at(path, tree);
    const bool is_kept =
        now.waiting + now.running > 0 || keys_made_ - child.second->last_opened < limits::counted_keys;
    if (is_kept) left += 1 + sweep(*child.second, path, tree);
    path.pop_back();
    return !is_kept;
  });
  return left;
}

}  // namespace fairfeed::library
// NOLINTEND(misc-no-recursion)
