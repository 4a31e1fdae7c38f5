// The way down from the root to a job's line. All of a program's functions of a task are called here, before
// anything changes, so one that throws leaves the tree as it was.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "core/nodes.h"

namespace fairfeed::core {

/// Where a task belongs. It keeps that line, and the nodes above it, from being forgotten.
class Destination {
 public:
  Destination(Nodes& nodes, Node& held) : nodes_(&nodes), node_(&held) {}
  Destination(Destination&& other) noexcept
      : sort_key(other.sort_key), nodes_(other.nodes_), node_(std::exchange(other.node_, nullptr)) {}
  Destination& operator=(Destination&&) = delete;
  ~Destination() {
    if (node_ != nullptr) nodes_->let_go(*node_);
  }

  [[nodiscard]] Node& node() const { return *node_; }

  /// Trades the hold for one that has been taken on a child.
  void descend_to(Node& held) { --std::exchange(node_, &held)->holds; }

  /// Hands the hold to the caller.
  Node& release() { return *std::exchange(node_, nullptr); }

  std::uint64_t sort_key = 0;

 private:
  Nodes* nodes_;
  Node* node_;
};

/// Throws Refused unless the cost and the estimate are in range.
Cost checked_cost(const Terms& terms);

/// What a task needs of whoever takes it; null for nothing.
using NeedOf = const Resources* (*)(const void* task);

class Routing {
 public:
  Routing(Nodes& nodes, NeedOf need_of) : nodes_(nodes), need_of_(need_of) {}

  /// Throws Refused, or whatever the policy's functions throw.
  Destination route(const void* task, Duration estimate);

 private:
  void work_out_demand(const Node& leaf, const void* task);
  void note_pools(const Node& leaf, Duration estimate);
  void ask(const Claim& claim, const void* task);
  void set_demand(std::string_view resource, double value);
  Amount& demand_for(ResourceId id);
  void check_fit(const Node& leaf);
  void add_need(const Resources& need);

  Nodes& nodes_;
  NeedOf need_of_;
  detail::Route route_;
  Shape shape_;
  std::vector<bool> limited_;  // by ResourceId: a pool on the path has it
};

}  // namespace fairfeed::core
