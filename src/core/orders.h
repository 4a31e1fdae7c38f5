// Computes a ready child's rank among its siblings, for each kind of order.
#pragma once

#include "core/node.h"

namespace fairfeed::core {

/// Returns the largest fraction of a resource that `child` holds, divided by its share. With no limit on the
/// path, its number of running jobs stands for the fraction.
double dominant_share(const Node& child);

/// Returns the rank of a child of a drf or ranked node.
Rank rank_by_score(const Node& child);

[[gnu::always_inline]] inline Rank rank_of(const Node& child) {
  switch (child.parent->order) {
    case Order::fifo: {
      Rank rank = child.jobs.first()->rank;
      if (child.balance && !child.parent->rule->sort_key) rank.low = child.balance->level;
      return rank;
    }
    case Order::partitioned: return {~std::int64_t{child.level}, 0, child.turn};
    case Order::fair_share: return rank_by(child.account, child.turn);
    case Order::drf:
    case Order::ranked: break;
  }
  return rank_by_score(child);
}

}  // namespace fairfeed::core
