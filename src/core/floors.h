// Keeps the promise of each fair_share node: a newcomer waits for one round at most, and gets at most `burst`
// jobs in a row, whatever the others are charged or are waiting for.
#pragma once

#include "core/bill.h"
#include "core/nodes.h"

namespace fairfeed::core {

/// Moves the floors of a tree's fair_share nodes. Each `child` below is a child of such a node.
class Floors {
 public:
  /// `now` is the tree's current time. The reference is kept, so it must outlive this object.
  Floors(Nodes& nodes, const Time& now) : nodes_(nodes), now_(now) {}

  /// Call as the child becomes ready, before it is ranked.
  void join(Node& child);

  /// Call before the child is charged for starting `job`.
  void before_start(Node& child, const Job& job);

  /// Call after the child is charged for a start and re-ranked. Returns whether any of its siblings began to
  /// lag, which changes their order.
  bool after_start(Node& child);

  /// Call after the charge for an earlier start is corrected and the child is re-ranked.
  void after_correction(Node& child);

  /// Returns the child's usage, minus what its running jobs were charged for time that has not yet passed.
  [[nodiscard]] Usage earned(const Node& child) const;

  /// Returns the floor, capped at the first competing child's usage, so that a restart raises no such child.
  [[nodiscard]] Usage floor_to_save(Node& parent) const;

 private:
  [[nodiscard]] Usage earned_score(const Node& child) const { return earned(child) + child.account.bias; }

  // Marks the passed-over children below the floor as lagging, and returns whether there were any.
  bool let_lag(Node& parent);
  void move_floor(Node& parent, const Node* charged, Rank from);
  [[nodiscard]] Usage find_ceiling(Node& parent, Node& first) const;
  [[nodiscard]] Usage after_next_job(const Node& child) const;
  [[nodiscard]] Cost expected_cost(const Node& parent, const Job& job) const;

  Nodes& nodes_;
  const Time& now_;
};

}  // namespace fairfeed::core
