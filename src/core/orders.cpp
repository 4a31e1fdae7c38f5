#include "core/orders.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fairfeed::core {

double dominant_share(const Node& child) {
  if (!child.parent->limited) return static_cast<double>(child.running) / child.account.share.value();
  double largest = 0;
  const auto weigh = [&](const Limit& limit) {
    for (const Limit::Stock& stock : limit.stocks()) {
      if (stock.id >= child.held.size() || stock.capacity == 0) continue;
      largest =
          std::max(largest, static_cast<double>(child.held[stock.id]) / static_cast<double>(stock.capacity));
    }
  };
  for (const Node* node = child.parent; node != nullptr; node = node->parent) {
    if (node->limit) weigh(*node->limit);
    for (const std::shared_ptr<Limit>& pool : node->pools) weigh(*pool);
  }
  return largest / child.account.share.value();
}

Rank rank_by_score(const Node& child) {
  const Rule& rule = *child.parent->rule;
  const double score =
      rule.order == Order::drf
          ? dominant_share(child)
          : rule.rank({child.key, child.account.share.value(), child.waiting, child.running, child.started});
  return {0, detail::sortable(std::isnan(score) ? std::numeric_limits<double>::infinity() : score),
          child.turn};
}

}  // namespace fairfeed::core
