// Keeps the promise of each fair_share node: a newcomer waits for one round at most, and gets at most `burst`
// jobs in a row, whatever the others are charged or are waiting for.
#pragma once

#include "core/bill.h"
#include "core/nodes.h"

namespace fairfeed::core {

/// Each call is about a child of a fair_share node.
class Floors {
 public:
  /// `now` is the tree's time, which it goes on reading.
  Floors(Nodes& nodes, const Time& now) : nodes_(nodes), now_(now) {}

  /// Call as the child becomes ready, before it is ranked.
  void join(Node& child);

  /// Call before the child is charged for starting `job`.
  void before_start(Node& child, const Job& job);

  /// Call once it has been charged for a start and ranked anew. Returns whether that made any of its siblings
  /// lag, which changes their order.
  bool after_start(Node& child);

  /// Call once the charge for an earlier start has been corrected, and the child ranked anew.
  void after_correction(Node& child);

  /// The child's usage, less what its running jobs have paid for time that is still to come.
  [[nodiscard]] Usage earned(const Node& child) const;

  /// It is no higher than any competing child's usage, so a restart lifts none of those.
  [[nodiscard]] Usage floor_to_save(Node& parent) const;

 private:
  bool let_lag(
      Node& parent);  // those that the latest pick passed over below the floor; returns whether there are any
  void move_floor(Node& parent, const Node* charged, Rank from);
  [[nodiscard]] Usage find_ceiling(Node& parent, Node& first) const;
  [[nodiscard]] Usage after_next_job(const Node& child) const;
  [[nodiscard]] Cost expected_cost(const Node& parent, const Job& job) const;

  Nodes& nodes_;
  const Time& now_;
};

}  // namespace fairfeed::core
