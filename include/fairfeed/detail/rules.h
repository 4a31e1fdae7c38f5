// The builders' other half, with the task's type erased. Not for use by programs.
#pragma once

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

/// Where a node sends a task.
struct Route {
  std::string_view key;  ///< in the task, or in `buffer`
  std::string buffer;
  int level = 0;
  RulePtr rule;  ///< null for the node's `each`
};

struct Router {
  std::function<void(const void* task, Route&)> route;
  bool picks_rule = false;
};

using SortKeyOf = std::function<std::uint64_t(const void* task)>;
using RankOf = std::function<double(const KeyState&)>;

/// Either a whole demand, or the amount of a pool's only resource, or neither.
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

/// Keeps the order of numbers. Throws Refused for NaN.
std::uint64_t sortable(double number);

}  // namespace fairfeed::detail
