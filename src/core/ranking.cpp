// The Tree's calls that keep each node's place in its parent's ready set, and its needs, up to date.
#include <algorithm>
#include <tuple>
#include <utility>

#include "core/orders.h"
#include "core/tree.h"

namespace fairfeed::core {

void Tree::refresh(Node& from) {
  Shape* replaced = from.balance ? balance_.update_line(from) : nullptr;
  rank_upwards(from);
  if (replaced != nullptr) nodes_.shapes().release(*replaced);
}

// Updates each node from `from` upwards: it enters its parent's ready set, moves to its new rank there, or
// leaves it. This is why a blocked child costs a pick nothing.
void Tree::rank_upwards(Node& from) {
  for (Node* node = &from; node->parent != nullptr; node = node->parent) {
    Node& parent = *node->parent;
    if (node->throttle) refile(*node->throttle);
    if (!can_give(*node)) {
      if (!node->is_ready()) continue;
      parent.ready.erase(*node);
      node->state = Node::State::in_use;
      if (parent.fair_share) parent.fair_share->leave(node->account);
      continue;
    }
    if (parent.ready.is_summarised() && !node->is_line) update_needs(*node);
    if (node->is_ready()) {
      if (node->memory) balance_.update_key(*node);
      parent.ready.rerank(*node, rank_of(*node));
      continue;
    }
    if (parent.fair_share) {
      floors_.join(*node);
      if (node->memory) balance_.join(*node);
    } else {
      node->turn = nodes_.next_turn();
    }
    parent.ready.insert(*node, rank_of(*node));
    node->state = Node::State::ready;
  }
}

inline bool Tree::can_give(Node& node) {
  if (node.waiting == 0 || !node.is_open()) return false;
  if (node.is_line) return true;
  if (!node.limit) return !node.ready.empty();
  search_.forget(now_);
  return search_.offer_of(node) != nullptr;
}

// With backfill off, only the head's needs count, unless easy backfill can change the head as time passes.
void Tree::update_needs(Node& node) {
  const auto set = [&](const Needs& needs) {
    if (needs == node.needs) return;
    node.needs = needs;
    if (node.is_ready()) node.parent->ready.resummarise(&node);
  };
  if (node.limit && node.limit->backfill().mode == Backfill::Mode::off && !nodes_.features.easy) {
    set(Needs{shape_of(*search_.head_of(*node.limit))});
  } else if (node.limit) {
    set(node.ready.root()->subtree_needs.only(
        [&](const Shape* shape) { return node.limit->has_room_for(*shape); }));
  } else if (node.ready.is_summarised()) {
    set(node.ready.root()->subtree_needs);
  }
}

// Works out every node's Needs anew, from the leaves up, since one shape may no longer stand for another.
void Tree::summarise_again() {
  std::vector<std::pair<std::size_t, Node*>> by_depth;
  nodes_.for_each([&](Node& node) {
    if (node.is_line || node.ready.empty()) return;
    std::size_t depth = 0;
    for (const Node* above = node.parent; above != nullptr; above = above->parent) ++depth;
    by_depth.emplace_back(depth, &node);
  });
  std::ranges::sort(by_depth, std::greater{}, [](const auto& entry) {
    return std::pair{entry.first, entry.second->turn};
  });
  for (const auto& [depth, node] : by_depth) {
    node->ready.summarise_again();
    if (node->is_ready()) can_give(*node) ? update_needs(*node) : rank_upwards(*node);
  }
}

void Tree::look_for_resized_pools() {
  bool resized = false;
  nodes_.for_each_shared_pool([&](Limit& pool) {
    pool.read_pool();
    resized = pool.was_resized() || resized;
  });
  if (resized) reweigh(nodes_.root());
}

// Re-ranks the children of drf nodes, since resizing a pool changes the fraction that each one holds.
void Tree::reweigh(const Node& resized) {
  if (!resized.has_drf) return;
  nodes_.for_each([&](Node& node) {
    if (node.running > 0 && node.parent != nullptr && node.parent->order == Order::drf && node.is_ready()) {
      node.parent->ready.rerank(node, rank_of(node));
    }
  });
  std::vector<std::pair<Path, Node*>> parents;
  nodes_.for_each([&](Node& node) {
    if (node.running > 0 && node.order == Order::drf && node.is_at_or_below(resized))
      parents.emplace_back(path_of(node), &node);
  });
  std::ranges::sort(parents, {},
                    [](const auto& parent) { return std::tie(parent.first, parent.second->level); });
  for (const auto& [path, node] : parents) refresh(*node);
}

}  // namespace fairfeed::core
