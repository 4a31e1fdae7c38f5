// A policy is a tree of small schedulers, and these builders nest to describe it:
//
//   fair_share(&Job::team, {.shares = {{"physics", 3}}}, partitioned(&Job::user))
//
// Where a builder takes a function of a task, a pointer to a member does as well. A key is a string, an
// integer or an enum. The functions are called once, in `put`, and must not call the scheduler.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "fairfeed/detail/erase.h"
#include "fairfeed/resources.h"
#include "fairfeed/settings.h"

namespace fairfeed {

/// An immutable value, cheap to copy. What any builder returns converts to it; that throws
/// std::invalid_argument if a setting is out of range, or if the tree is more than 32 deep.
template <class Task>
class Policy {
 public:
  template <class Make>
  Policy(const detail::Recipe<Make>& recipe) : rule_(recipe.make(detail::For<Task>{})) {}

 private:
  friend const detail::RulePtr& rule_of(const Policy& policy) { return policy.rule_; }
  detail::RulePtr rule_;
};

/// A key function may return this instead of a plain key.
template <class Task>
struct Partition {
  std::string key;
  int level = 0;  ///< for `partitioned` only: all of a higher level go first. A key has a node at each level
  std::optional<Policy<Task>> policy{};  ///< in place of `each`; read when the key has no tasks yet
};

/// The highest priority first, then the oldest.
inline auto fifo() {
  return detail::Recipe{[](auto) { return detail::fifo_rule(); }};
}

/// The highest priority first, then the lowest `key`, then the oldest: shortest first, or by deadline.
template <class KeyOf>
auto ordered_by(KeyOf key) {
  return detail::Recipe{[=]<class Task>(detail::For<Task>) {
    return detail::fifo_rule(
        [key](const void* task) { return detail::sort_key(detail::call<Task>(key, task)); });
  }};
}

/// Keys take turns, each with a policy of its own made from `each`. A key that gets a task it can start joins
/// the back of the round. A level that can start nothing falls through to the next.
template <class KeyOf, class Each = decltype(fifo())>
auto partitioned(KeyOf key, Each each = fifo()) {
  return detail::Recipe{[=]<class Task>(detail::For<Task>) {
    return detail::partitioned_rule(detail::router<Task>(key), rule_of(Policy<Task>{each}));
  }};
}

/// The key with the lowest usage goes next. Starting a task adds its charge over the key's share.
template <class KeyOf, class Each = decltype(fifo())>
auto fair_share(KeyOf key, const FairShareOptions& options, Each each = fifo()) {
  return detail::Recipe{[=]<class Task>(detail::For<Task>) {
    return detail::fair_share_rule(detail::router<Task>(key), options, rule_of(Policy<Task>{each}));
  }};
}

template <class KeyOf, class Each = decltype(fifo())>
requires(!std::same_as<Each, FairShareOptions>) auto fair_share(KeyOf key, Each each = fifo()) {
  return fair_share(key, FairShareOptions{}, each);
}

/// Dominant resource fairness: the key that now holds the least, over its share, goes next. What a key holds
/// is its largest fraction of any pool at or above this node, or with no pool its number of running tasks.
template <class KeyOf, class Each = decltype(fifo())>
auto drf(KeyOf key, const DrfOptions& options, Each each = fifo()) {
  return detail::Recipe{[=]<class Task>(detail::For<Task>) {
    return detail::drf_rule(detail::router<Task>(key), options, rule_of(Policy<Task>{each}));
  }};
}

template <class KeyOf, class Each = decltype(fifo())>
requires(!std::same_as<Each, DrfOptions>) auto drf(KeyOf key, Each each = fifo()) {
  return drf(key, DrfOptions{}, each);
}

/// An order of your own: the key with the lowest `rank(KeyState)` goes next, and equal ones take turns. It is
/// asked again whenever that state changes, which can be in a destructor, so it must be noexcept.
template <class KeyOf, class RankOf, class Each = decltype(fifo())>
auto ranked(KeyOf key, RankOf rank, Each each = fifo()) {
  static_assert(std::is_nothrow_invocable_r_v<double, const RankOf&, const KeyState&>,
                "a rank function is: double(const KeyState&) noexcept");
  return detail::Recipe{[=]<class Task>(detail::For<Task>) {
    return detail::ranked_rule(detail::router<Task>(key), rank, rule_of(Policy<Task>{each}));
  }};
}

/// `policy`, but a task starts only if `pool` has room, and holds that room until its lease closes.
///
/// `pool` is a Pool, a SharedPool or a std::shared_ptr to a ResourcePool. `demand` gives Resources, or a
/// plain number if the pool has one resource. A task has one demand for all the pools on its path, so one
/// function can speak for them all; of a resource for which none speaks, a task needs 1. Two Pools on one
/// node are one, with the outer backfill.
template <class Inner, class AnyPool, class DemandOf>
requires(!std::same_as<DemandOf, Backfill>) auto resource_managed(Inner policy, AnyPool pool, DemandOf demand,
                                                                  Backfill backfill = {}) {
  return detail::Recipe{[=]<class Task>(detail::For<Task>) {
    return detail::with_pool(rule_of(Policy<Task>{policy}), pool, detail::demander<Task>(demand), backfill);
  }};
}

template <class Inner, class AnyPool>
auto resource_managed(Inner policy, AnyPool pool, Backfill backfill = {}) {
  return resource_managed(policy, pool, detail::OneOfEach{}, backfill);
}

/// `policy`, but no faster than `rate`. Every node made from it has a bucket of its own.
template <class Inner>
auto rate_limited(Inner policy, Rate rate) {
  return detail::Recipe{
      [=]<class Task>(detail::For<Task>) { return detail::with_rate(rule_of(Policy<Task>{policy}), rate); }};
}

}  // namespace fairfeed
