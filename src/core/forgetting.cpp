// What becomes of a node that no job holds. It is remembered while it has history, retired while its usage is
// above the floor, then idle, and at last evicted. Until that, a new job revives it.
#include <algorithm>
#include <cassert>
#include <cmath>
#include <utility>

#include "core/limits.h"
#include "core/nodes.h"

namespace fairfeed::core {
namespace {

void drop_saved_below(Overrides& overrides) {  // NOLINT(misc-no-recursion): as deep as the policy
  for (auto& [key, below] : overrides.below) {
    below->saved.reset();
    drop_saved_below(*below);
  }
}

}  // namespace

void Nodes::sweep(Node& parent) {
  FairShare& order = *parent.fair_share;
  for (Node* node = nullptr;
       (node = order.retired.first()) != nullptr && !(order.floor() < node->account.usage);) {
    order.retired.erase(*node);
    forget(*node);
  }
}

void Nodes::revive(Node& node) {
  Node& parent = *node.parent;
  if (node.state != Node::State::remembered) ++parent.holds;
  if (node.state == Node::State::remembered) {
    remembered_.erase(node);
    --remembered_count_;
  } else if (node.state == Node::State::retired) {
    parent.fair_share->retired.erase(node);
  } else {
    idle_.erase(node);
    --idle_count_;
    if (parent.fair_share) {
      node.account.usage = parent.fair_share->floor();
      node.account.carry = 0;
      node.account.lagging_usage = {};
      node.turn = next_turn();
    }
  }
  node.state = Node::State::in_use;
}

void Nodes::retire(Node& from) {
  retire_upwards(from);
  while (remembered_count_ > limits::remembered_keys) {
    Node& least = *remembered_.first();
    remembered_.erase(least);
    --remembered_count_;
    least.memory->history = {};
    retire_upwards(least);
  }
}

// The rank is when the node's part of its parent's history was, or would have been, the whole of it.
void Nodes::remember(Node& node) {
  const Fading& own = node.memory->history;
  const double part = own.amount / std::max(node.parent->fair_share->crowd->history.amount, own.amount);
  const auto half_life = static_cast<double>(node.parent->rule->balancing.half_life.count());
  const Duration ago{std::llround(half_life * -std::max(std::log2(part), -64.0))};
  remembered_.insert(node, rank_at(own.as_of - ago, 0, next_turn()));
  ++remembered_count_;
  node.state = Node::State::remembered;
}

void Nodes::retire_upwards(Node& from) {
  for (Node* node = &from; node->holds == 0; --node->holds) {
    assert(node->parent != nullptr);  // the root holds itself
    if (node->memory && node->memory->history.amount > 0) return remember(*node);
    Node& parent = *node->parent;
    if (parent.fair_share && parent.fair_share->floor() < node->account.usage) {
      node->state = Node::State::retired;
      parent.fair_share->retired.insert(*node, rank_by(node->account.usage, node->turn));
    } else {
      forget(*node);
    }
    node = &parent;
  }
}

// Children become idle before their parents, so the oldest idle node has no children and is safe to evict.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the policy
[[gnu::noinline]] void Nodes::forget(Node& node) {
  if (node.fair_share) {
    while (Node* child = node.fair_share->retired.first()) {
      node.fair_share->retired.erase(*child);
      forget(*child);
    }
    node.fair_share->start_at({});
  }
  if (node.meter == &node) node.runtime = {};
  if (node.memory) {
    *node.memory = {};
    node.parent->fair_share->crowd->forget(node);
  }
  node.started = 0;
  if (node.backlog && std::exchange(node.backlog->is_ranked, false))
    node.parent->backlog->children.erase(*node.backlog);
  if (node.unsaved_at) {
    unsaved_.back()->unsaved_at = node.unsaved_at;
    unsaved_[*std::exchange(node.unsaved_at, std::nullopt)] = unsaved_.back();
    unsaved_.pop_back();
  }
  if (std::exchange(node.ever_saved, false)) {
    if (Overrides* overrides = overrides_of(node)) drop_saved_below(*overrides);
  }

  node.state = Node::State::idle;
  idle_.insert(node, {.tie = next_turn()});
  if (++idle_count_ > limits::idle_nodes) evict(*idle_.first());
}

void Nodes::evict(Node& node) {
  std::unique_ptr<Node> owned{&node};
  idle_.erase(node);
  --idle_count_;
  if (node.findable) table_.erase(node);
  if (node.shape != nullptr) shapes_.release(*std::exchange(node.shape, nullptr));
  if (node.balance) shapes_.release(*std::exchange(node.balance, nullptr)->asked);
  node.ready = {};
  if (spares_.size() == spares_.capacity()) spares_.erase(spares_.begin());
  spares_.push_back(std::move(owned));
}

}  // namespace fairfeed::core
