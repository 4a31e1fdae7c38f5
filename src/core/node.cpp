#include "core/node.h"

#include <algorithm>

namespace fairfeed::core {

bool SubtreeNeeds::update(Node& node) {
  const auto of = [](const Ranked* side) -> const Needs& {
    return static_cast<const Node*>(side)->subtree_needs;
  };
  const auto adds_nothing = [&](const Ranked* side) { return side == nullptr || of(side) == node.needs; };
  if (node.subtree_needs == node.needs && adds_nothing(node.left) && adds_nothing(node.right)) return false;

  Needs all = node.needs;
  for (const Ranked* side : {node.left, node.right}) {
    if (side != nullptr) all.add(of(side));
  }
  if (all == node.subtree_needs) return false;
  node.subtree_needs = all;
  return true;
}

Path path_of(const Node& node) {
  Path path;
  for (const Node* at = &node; at->parent != nullptr; at = at->parent) {
    if (at->shape == nullptr) path.push_back(at->key);
  }
  std::ranges::reverse(path);
  return path;
}

std::string describe(const Path& path) {
  if (path.empty()) return "the root";
  std::string text;
  for (const std::string& key : path) text.append(text.empty() ? "\"" : "/").append(key);
  return text + '"';
}

}  // namespace fairfeed::core
