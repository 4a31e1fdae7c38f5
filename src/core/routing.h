// Finds a job's line, from the root down. All of a program's functions of a task are called here, before
// anything changes, so one that throws leaves the tree as it was.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "core/nodes.h"

namespace fairfeed::core {

/// The line in which a task belongs. It holds that line, so that it and the nodes above it are not forgotten.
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

  /// Moves down to a child on which the caller has already taken a hold, and drops the hold on the parent.
  void descend_to(Node& held) { --std::exchange(node_, &held)->holds; }

  /// Returns the node. The caller takes over the hold on it.
  Node& release() { return *std::exchange(node_, nullptr); }

  std::uint64_t sort_key = 0;

 private:
  Nodes* nodes_;
  Node* node_;
};

/// Returns the cost in `terms`. Throws Refused unless the cost and the estimate are in range.
Cost checked_cost(const Terms& terms);

/// A function that returns the resources that a task needs of its worker, or null if it needs none.
using NeedOf = const Resources* (*)(const void* task);

class Routing {
 public:
  Routing(Nodes& nodes, NeedOf need_of) : nodes_(nodes), need_of_(need_of) {}

  /// Finds or makes the task's line. Throws Refused, or whatever the policy's functions throw.
  Destination route(const void* task, const Outlook& outlook);

  /// Does the same, but stops at the leaf, and so makes no line below it.
  Destination route_to_leaf(const void* task);

  /// Finds or makes the node that has the keys of `like`, a node of another tree, or as many as fit the
  /// policy.
  Destination follow(const Node& like);

  /// Finds a line for a job that is running in another tree. It goes by `task` or, if that is null, by the
  /// job's keys and demand there. No limit refuses it, and the line has none of the shared pools on its path.
  Destination route_running(const Job& job, const void* task, const Outlook& outlook);

 private:
  Destination descend(const void* task);
  void go_to_line(Destination& to, const Outlook& outlook);
  void keep_demand(const Node& leaf, const Resources& held);
  void fill_in_demand(const Node& leaf);
  Destination find_leaf(const void* task, const Outlook& outlook);
  void work_out_demand(const Node& leaf, const void* task);
  void note_limits(const Node& leaf, const Outlook& outlook);
  void ask(const Claim& claim, const void* task);
  void set_demand(std::string_view resource, double value);
  Amount& demand_for(ResourceId id);
  void check_fit(const Node& leaf);
  void add_need(const Resources& need);

  Nodes& nodes_;
  NeedOf need_of_;
  detail::Route route_;
  Shape shape_;
  std::vector<bool> limited_;  // by ResourceId: whether a pool on the path has that resource
};

}  // namespace fairfeed::core
