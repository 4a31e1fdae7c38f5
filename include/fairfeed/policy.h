// A policy is a tree of small schedulers, and these builders nest to describe it:
//
//   fair_share(&Job::team, {.shares = {{"physics", 3}}}, partitioned(&Job::user))
//
// Wherever a builder takes a function of a task, you may pass a pointer to a member instead. A key function
// returns a string, an integer or an enum, and the node has one child for each distinct key. The functions of
// a task are called once, in `put`, and must not call the scheduler.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "fairfeed/detail/erase.h"
#include "fairfeed/resources.h"
#include "fairfeed/settings.h"

// NOLINTBEGIN(performance-unnecessary-value-param): a policy is built once, from small values
namespace fairfeed {

/// A scheduling policy for tasks of type Task. It is immutable and cheap to copy. The result of any builder
/// below converts to it. The conversion throws std::invalid_argument if a setting is out of range, or if the
/// tree is more than 32 levels deep.
template <class Task>
class Policy {
 public:
  template <class Make>
  Policy(const detail::Recipe<Make>& recipe) : rule_(recipe.make(detail::For<Task>{})) {}

 private:
  friend const detail::RulePtr& rule_of(const Policy& policy) { return policy.rule_; }
  detail::RulePtr rule_;
};

/// A key function may return a Partition instead of a plain key, to give that key a priority level or a
/// policy of its own.
template <class Task>
struct Partition {
  std::string key;
  /// For `partitioned` only: a higher level always goes first, and a key has a separate node at each level.
  int level = 0;
  /// Replaces the builder's `each` for this key. It is read only when the key has no tasks, and no rate limit
  /// that is still refilling. The key keeps its usage.
  std::optional<Policy<Task>> policy{};
};

/// Starts the task with the highest priority first, and among equals the oldest.
inline auto fifo() {
  return detail::Recipe{[](auto) { return detail::fifo_rule(); }};
}

/// Starts tasks by highest priority, then lowest `key`, then age. Use it for shortest job first, or earliest
/// deadline first. The key is a number, an enum, a duration or a time point.
template <class KeyOf>
auto ordered_by(KeyOf key) {
  return detail::Recipe{[=]<class Task>(detail::For<Task>) {
    return detail::fifo_rule(
        [key](const void* task) { return detail::sort_key(detail::call<Task>(key, task)); });
  }};
}

/// Serves the keys round robin. The tasks of each key are ordered by its own copy of the policy `each`. A key
/// joins the back of the round when it gets a task that can start. If no task of the highest Partition::level
/// can start, the next level is tried.
template <class KeyOf, class Each = decltype(fifo())>
auto partitioned(KeyOf key, Each each = fifo()) {
  return detail::Recipe{[=]<class Task>(detail::For<Task>) {
    return detail::partitioned_rule(detail::router<Task>(key), rule_of(Policy<Task>{each}));
  }};
}

/// Weighted fair sharing: the key with the lowest usage goes next. Starting a task adds the task's charge,
/// divided by the key's share, to that usage. `each` orders the tasks within a key.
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

/// A fair_share node with FairShareOptions::balanced. If tasks need different amounts of a pool, put it under
/// `resource_managed` with Backfill::easy.
template <class KeyOf, class Each = decltype(fifo())>
auto balanced(KeyOf key, Each each = fifo()) {
  return fair_share(key, FairShareOptions::balanced(), each);
}

/// Dominant resource fairness: the key that holds the least right now, divided by its share, goes next. A
/// key's holding is the largest fraction that it has of any resource in a pool at or above this node. With no
/// pool, it is the key's number of running tasks.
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

/// Orders the keys by your own function: the key with the lowest `rank(KeyState)` goes next, and keys of
/// equal rank take turns. `rank` is called again whenever the key's state changes. That can happen in a
/// destructor, so it must be noexcept.
template <class KeyOf, class RankOf, class Each = decltype(fifo())>
auto ranked(KeyOf key, RankOf rank, Each each = fifo()) {
  static_assert(std::is_nothrow_invocable_r_v<double, const RankOf&, const KeyState&>,
                "a rank function is: double(const KeyState&) noexcept");
  return detail::Recipe{[=]<class Task>(detail::For<Task>) {
    return detail::ranked_rule(detail::router<Task>(key), rank, rule_of(Policy<Task>{each}));
  }};
}

/// Adds a resource limit to `policy`: a task starts only if `pool` has enough free, and holds that amount
/// until its lease closes.
///
/// `pool` is a Pool, a SharedPool or a std::shared_ptr to a ResourcePool. `demand` returns a task's
/// Resources, or a plain number if the pool has one resource. A task has a single demand for all the pools on
/// its path, so one function can cover them all. A task needs 0 of a resource that its pool's function leaves
/// out, and 1 of a resource whose pool has no function, unless another function gives the amount.
///
/// Two Pools on one node are merged into one, which uses the outer call's `backfill`.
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

/// Adds a rate limit to `policy`: its tasks start no faster than `rate`. Each node made from the result has
/// its own token bucket, so as the `each` of another builder it limits every key separately.
template <class Inner>
auto rate_limited(Inner policy, Rate rate) {
  return detail::Recipe{
      [=]<class Task>(detail::For<Task>) { return detail::with_rate(rule_of(Policy<Task>{policy}), rate); }};
}

/// Lets at most `max_waiting` tasks wait in each node made from the result. When one more is put, a task is
/// *shed* from the key that has the most waiting for its share, and within that key the task that is last in
/// order. If that is the new task, it is refused instead.
template <class Inner>
auto bounded(Inner policy, std::size_t max_waiting) {
  return detail::Recipe{[=]<class Task>(detail::For<Task>) {
    return detail::with_bound(rule_of(Policy<Task>{policy}), max_waiting);
  }};
}

}  // namespace fairfeed
// NOLINTEND(performance-unnecessary-value-param)
