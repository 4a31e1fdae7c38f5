#include "core/tree.h"

#include <algorithm>
#include <cassert>
#include <memory>
#include <stdexcept>
#include <utility>

namespace fairfeed::core {
namespace {

Node& node_of(Account& account) { return static_cast<Node&>(account); }

FairShare& order_above(const Node& node) { return node.parent->branch->order; }

}  // namespace

Tree::Tree(const Policy& policy) {
  for (const Policy* node = &policy; node->fair_share; node = node->each.get()) {
    rules_.push_back(*node->fair_share);
    if (node->fair_share->charge == Charge::runtime) charges_runtime_ = true;
  }
  grow(root_);
}

Leaf Tree::open(std::span<const std::string> keys) {
  if (keys.size() != rules_.size()) throw std::invalid_argument("a stream needs one key for each label");
  return Leaf{hold_path(keys)};
}

void Tree::close(Leaf leaf) { let_go(*leaf.node_); }

Ticket Tree::put(Leaf leaf, const Job& job) {
  if (free_entries_.empty()) free_entries_.push_back(&entries_.emplace_back());
  Entry& entry = *free_entries_.back();
  free_entries_.pop_back();
  entry = {.id = job.id,
           .priority = job.priority,
           .tag = job.tag,
           .cost = job.cost,
           .billed = job.estimate,
           .leaf = leaf.node_};

  entry.leaf->line.push(entry);
  for (Node* node = entry.leaf; node != nullptr; node = node->parent) {
    ++node->holds;
    if (node->waiting++ == 0 && node->parent != nullptr) order_above(*node).make_ready(*node);
  }
  return Ticket{entry};
}

void Tree::remove(Ticket ticket) {
  assert(!ticket.entry_->running);
  leave_line(*ticket.entry_);
  release(*ticket.entry_);
}

std::optional<Ticket> Tree::next(Time now) {
  if (root_.waiting == 0) return std::nullopt;
  bill_overruns(now);

  Node* leaf = &root_;
  while (leaf->branch) leaf = &node_of(*leaf->branch->order.first());
  Entry& entry = *leaf->line.top();

  if (entry.billed <= Duration::zero()) {
    entry.billed = Duration{leaf->runtime.value_or(runtime_.value_or(first_guess.count()))};
  }
  for (Node* node = leaf; node->parent != nullptr; node = node->parent) {
    order_above(*node).charge(*node, price(entry, *node->parent));
  }
  mark_unsaved(*leaf);
  leave_line(entry);
  entry.running = true;
  entry.sent = now;
  if (charges_runtime_) metered_.push(entry);
  return Ticket{entry};
}

void Tree::finish(Ticket ticket, Duration ran) {
  Entry& entry = *ticket.entry_;
  assert(entry.running);
  if (charges_runtime_) {
    ran = std::max(ran, Duration{1});
    rebill(entry, ran);
    entry.leaf->runtime.add(ran.count());
    runtime_.add(ran.count());
  }
  release(entry);
}

void Tree::refund(Ticket ticket) {
  Entry& entry = *ticket.entry_;
  assert(entry.running);
  for (Node* node = entry.leaf; node->parent != nullptr; node = node->parent) {
    order_above(*node).adjust(*node, -price(entry, *node->parent));
  }
  mark_unsaved(*entry.leaf);
  release(entry);
}

void Tree::set_share(std::string_view label, std::string_view key, Share share) {
  std::vector<Node*> level{&root_};
  for (FairShareRule& rule : rules_) {
    const bool keyed_here = rule.by == label;
    if (keyed_here) rule.shares.insert_or_assign(std::string{key}, share);
    const Share largest = rule.largest_share();

    std::vector<Node*> below;
    for (Node* node : level) {
      auto& [order, children] = *node->branch;
      order.set_largest_share(largest);
      if (const auto found = children.find(key); keyed_here && found != children.end()) {
        order.set_share(*found->second, share);
      }
      if (&rule == &rules_.back()) continue;
      for (auto& [name, branch] : children) below.push_back(branch.get());
    }
    level = std::move(below);
  }
}

std::vector<Standing> Tree::take_unsaved() {
  std::vector<Standing> standings;
  standings.reserve(unsaved_.size());
  for (Node* node : std::exchange(unsaved_, {})) {
    node->unsaved_index = not_in_heap;
    Standing& standing = standings.emplace_back(Standing{.usage = node->usage, .carry = node->carry});
    if (node->branch) standing.floor = node->branch->order.floor_to_save();
    standing.path.resize(node->depth);
    for (; node->parent != nullptr; node = node->parent) standing.path[node->depth - 1] = node->key;
  }
  return standings;
}

void Tree::restore(std::span<const Standing> standings) {
  assert(root_.waiting == 0);
  std::vector<Node*> held;  // until every floor and usage is back, none can be judged forgettable
  for (const Standing& standing : standings) {
    if (standing.path.size() > rules_.size()) continue;
    Node& node = *held.emplace_back(&hold_path(standing.path));
    node.usage = standing.usage;
    node.carry = standing.carry % node.share.millionths();
    if (node.branch) node.branch->order.restore_floor(standing.floor);
  }
  for (Node* node : held) let_go(*node);
}

Node& Tree::hold_path(std::span<const std::string> keys) {
  Node* node = &root_;
  ++node->holds;
  for (const std::string& key : keys) {
    node = &child(*node, key);
    if (node->holds++ == 0) order_above(*node).unretire(*node);
  }
  return *node;
}

Node& Tree::child(Node& parent, std::string_view key) {
  auto& children = parent.branch->children;
  if (const auto found = children.find(key); found != children.end()) return *found->second;

  auto made = std::make_unique<Node>();
  Node& node = *made;
  node.share = rules_[parent.depth].share_of(key);
  node.seen = seen_++;
  node.parent = &parent;
  node.key = key;
  node.depth = parent.depth + 1;
  grow(node);
  children.emplace(node.key, std::move(made));
  ++nodes_;
  return node;
}

void Tree::grow(Node& node) {
  if (node.depth == rules_.size()) return;
  const FairShareRule& rule = rules_[node.depth];
  node.branch = std::make_unique<Branch>(Branch{FairShare{rule.burst, rule.largest_share()}, {}});
}

// Drops one hold from each node on the path, and frees the children that need no remembering.
void Tree::let_go(Node& from) {
  for (Node* node = &from; node->parent != nullptr;) {
    Node& parent = *node->parent;
    auto& [order, children] = *parent.branch;
    if (--node->holds == 0) order.retire(*node);
    while (Account* account = order.take_forgettable()) {
      forget(node_of(*account));
      children.erase(children.find(node_of(*account).key));
    }
    node = &parent;
  }
  --root_.holds;
}

void Tree::forget(Node& node) {  // NOLINT(misc-no-recursion): limits::max_policy_depth bounds it
  --nodes_;
  if (node.unsaved_index != not_in_heap) {
    unsaved_.back()->unsaved_index = node.unsaved_index;
    unsaved_[node.unsaved_index] = unsaved_.back();
    unsaved_.pop_back();
  }
  if (!node.branch) return;
  for (auto& [key, below] : node.branch->children) forget(*below);
}

void Tree::leave_line(Entry& entry) {
  entry.leaf->line.erase(entry);
  for (Node* node = entry.leaf; node != nullptr; node = node->parent) {
    if (--node->waiting == 0 && node->parent != nullptr) order_above(*node).make_unready(*node);
  }
}

void Tree::release(Entry& entry) {
  if (metered_.contains(entry)) metered_.erase(entry);
  let_go(*entry.leaf);
  free_entries_.push_back(&entry);
}

Cost Tree::price(const Entry& entry, const Node& parent) const {
  switch (rules_[parent.depth].charge) {
    case Charge::runtime: return Cost::of(entry.billed);
    case Charge::cost: return entry.cost;
    case Charge::jobs: break;
  }
  return Cost{};
}

void Tree::rebill(Entry& entry, Duration total) {
  for (Node* node = entry.leaf; node->parent != nullptr; node = node->parent) {
    if (rules_[node->parent->depth].charge != Charge::runtime) continue;
    order_above(*node).adjust(*node, Cost::of(total - entry.billed));
  }
  entry.billed = total;
  metered_.reorder(entry);
  mark_unsaved(*entry.leaf);
}

// A job past its estimate is billed an eighth ahead of its age, so a long one is revisited O(log age) times.
void Tree::bill_overruns(Time now) {
  for (Entry* entry = metered_.top(); entry != nullptr && entry->sent + entry->billed < now;
       entry = metered_.top()) {
    const Duration age = now - entry->sent;
    rebill(*entry, age + age / 8);
  }
}

void Tree::mark_unsaved(Node& node) {
  for (Node* at = &node; at != nullptr && at->unsaved_index == not_in_heap; at = at->parent) {
    at->unsaved_index = static_cast<std::uint32_t>(unsaved_.size());
    unsaved_.push_back(at);
  }
}

}  // namespace fairfeed::core
