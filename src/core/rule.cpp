#include "core/rule.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "core/amount.h"
#include "core/limits.h"

namespace fairfeed {

core::Shares::Shares(const std::map<std::string, double>& by_key, double others)
    : others_(others), largest_(others) {
  for (const auto& [key, value] : by_key) largest_ = std::max(largest_, by_key_[key] = Share{value});
}

core::Balancing core::balancing_of(const FairShareOptions& options) {
  const auto period = [](std::chrono::duration<double> time, const std::string& name) {
    if (time.count() == 0 ||
        (time >= limits::min_period && time <= limits::max_estimate && !std::isnan(time.count())))
      return std::chrono::round<Duration>(time);
    throw std::invalid_argument(name + " must be zero, or from a second to a hundred years");
  };
  if (std::isnan(options.size_weight) || options.size_weight < 0 ||
      options.size_weight > limits::max_size_weight)
    throw std::invalid_argument("size_weight must be from 0 to " + shown(limits::max_size_weight));
  return {period(options.half_life, "half_life"), options.size_weight, period(options.aging, "aging"),
          options.learn_runtimes && is_for_time(options.charge)};
}

namespace detail {
namespace {

using core::Order;

std::shared_ptr<Rule> branch(Order order, Router router, RulePtr each) {
  if (each->depth >= limits::max_policy_depth) {
    throw std::invalid_argument("a policy nests at most " + std::to_string(limits::max_policy_depth) +
                                " deep");
  }
  const std::size_t depth = each->depth + 1;
  return std::make_shared<Rule>(
      Rule{.order = order, .depth = depth, .router = std::move(router), .each = std::move(each)});
}

std::shared_ptr<Rule> with_claim(const RulePtr& inner, std::vector<std::string> resources, Demander demand,
                                 Backfill backfill) {
  if (resources.empty()) throw std::invalid_argument("a pool needs at least one resource");
  if (demand.amount && resources.size() > 1) {
    throw std::invalid_argument(
        "this pool has several resources, so its demand function must give Resources");
  }
  if (backfill.max_bypass < 0) throw std::invalid_argument("max_bypass must be 0 or more");
  if (!(backfill.max_lead > 0)) throw std::invalid_argument("max_lead must be above 0");
  auto rule = std::make_shared<Rule>(*inner);
  rule->claims.push_back({std::move(resources), std::move(demand)});
  return rule;
}

}  // namespace

RulePtr fifo_rule(SortKeyOf sort_key) {
  return std::make_shared<Rule>(Rule{.sort_key = std::move(sort_key)});
}

RulePtr partitioned_rule(Router router, RulePtr each) {
  return branch(Order::partitioned, std::move(router), std::move(each));
}

RulePtr fair_share_rule(Router router, const FairShareOptions& options, RulePtr each) {
  if (options.burst < 0 || options.burst > limits::max_burst) {
    throw std::invalid_argument("a burst must be from 0 to " + std::to_string(limits::max_burst));
  }
  auto rule = branch(Order::fair_share, std::move(router), std::move(each));
  rule->shares = {options.shares, options.default_share};
  rule->charge = options.charge;
  rule->burst = options.burst;
  rule->balancing = core::balancing_of(options);
  return rule;
}

RulePtr drf_rule(Router router, const DrfOptions& options, RulePtr each) {
  auto rule = branch(Order::drf, std::move(router), std::move(each));
  rule->shares = {options.shares, options.default_share};
  return rule;
}

RulePtr ranked_rule(Router router, RankOf rank, RulePtr each) {
  auto rule = branch(Order::ranked, std::move(router), std::move(each));
  rule->rank = std::move(rank);
  return rule;
}

RulePtr with_pool(const RulePtr& rule, const Pool& pool, Demander demand, Backfill backfill) {
  core::check_amounts(pool);
  std::vector<std::string> names;
  Resources capacity = rule->limit ? rule->limit->capacity : Resources{};
  for (const auto& [name, amount] : pool) {
    names.push_back(name);
    capacity.set(name, capacity.contains(name) ? std::min(capacity[name], amount) : amount);
  }
  auto limited = with_claim(rule, std::move(names), std::move(demand), backfill);
  limited->limit = {capacity, backfill};
  return limited;
}

RulePtr with_pool(const RulePtr& rule, std::shared_ptr<ResourcePool> pool, Demander demand,
                  Backfill backfill) {
  if (!pool) throw std::invalid_argument("a pool cannot be null");
  auto limited = with_claim(rule, pool->resources(), std::move(demand), backfill);
  limited->pools.push_back({std::move(pool), backfill});
  return limited;
}

RulePtr with_rate(const RulePtr& rule, Rate rate) {
  auto limited = std::make_shared<Rule>(*rule);
  limited->buckets.emplace_back(rate);
  return limited;
}

RulePtr with_bound(const RulePtr& rule, std::size_t max_waiting) {
  if (max_waiting == 0) throw std::invalid_argument("a bounded queue needs room for at least one task");
  auto limited = std::make_shared<Rule>(*rule);
  limited->max_waiting = std::min(max_waiting, rule->max_waiting.value_or(max_waiting));
  return limited;
}

std::uint64_t sortable(double number) {
  if (std::isnan(number)) throw Refused(Refused::Cause::bad_value, "the key to order it by is NaN");
  constexpr std::uint64_t sign = std::uint64_t{1} << 63U;
  const auto bits = std::bit_cast<std::uint64_t>(number + 0.0);  // minus zero is zero
  return (bits & sign) != 0 ? ~bits : bits | sign;
}

}  // namespace detail
}  // namespace fairfeed
