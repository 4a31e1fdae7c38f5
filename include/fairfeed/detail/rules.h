// The type-erased functions behind the builders in policy.h. Not for use by programs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "fairfeed/resources.h"
#include "fairfeed/settings.h"

namespace fairfeed::detail {

struct Rule;
using RulePtr = std::shared_ptr<const Rule>;

/// Names the child to which a node sends a task.
struct Route {
  std::string_view key;  ///< points into the task, or into `buffer`
  std::string buffer;
  int level = 0;
  RulePtr rule;  ///< the child's policy; null to use the node's `each`
};

struct Router {
  std::function<void(const void* task, Route&)> route;
  bool picks_rule = false;
};

using SortKeyOf = std::function<std::uint64_t(const void* task)>;
using RankOf = std::function<double(const KeyState&)>;

/// Computes a task's demand. At most one function is set: `whole` gives the amounts by name, and `amount`
/// gives the amount of a pool's only resource.
struct Demander {
  std::function<Resources(const void* task)> whole;
  std::function<double(const void* task)> amount;
};

RulePtr fifo_rule(SortKeyOf sort_key = {});
RulePtr partitioned_rule(Router router, RulePtr each);
RulePtr fair_share_rule(Router router, const FairShareOptions& options, RulePtr each);
RulePtr drf_rule(Router router, const DrfOptions& options, RulePtr each);
RulePtr ranked_rule(Router router, RankOf rank, RulePtr each);

RulePtr with_pool(const RulePtr& rule, const Pool& pool, Demander demand, Backfill backfill);
RulePtr with_pool(const RulePtr& rule, std::shared_ptr<ResourcePool> pool, Demander demand,
                  Backfill backfill);
RulePtr with_rate(const RulePtr& rule, Rate rate);
RulePtr with_bound(const RulePtr& rule, std::size_t max_waiting);

/// Maps a number to an unsigned integer that sorts in the same order. Throws Refused for NaN.
std::uint64_t sortable(double number);

}  // namespace fairfeed::detail
