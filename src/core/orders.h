// The orders: where a ready child stands among its siblings.
#pragma once

#include "core/node.h"

namespace fairfeed::core {

/// What `child` holds, as a drf parent counts it, over its share.
double dominant_share(const Node& child);

/// Under drf, or an order of the program's own.
Rank rank_by_score(const Node& child);

[[gnu::always_inline]] inline Rank rank_of(const Node& child) {
  switch (child.parent->order) {
    case Order::fifo: return child.jobs.first()->rank;
    case Order::partitioned: return {~std::int64_t{child.level}, 0, child.turn};
    case Order::fair_share: return rank_by(child.account, child.turn);
    case Order::drf:
    case Order::ranked: break;
  }
  return rank_by_score(child);
}

}  // namespace fairfeed::core
