// The state of a fair_share node, whose child with the lowest usage goes next. The *floor* is the usage at
// which a newly ready child starts. floors.cpp moves it, and docs/architecture.md explains the rule.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "core/balance_state.h"
#include "core/prepaid.h"
#include "core/ranked_set.h"
#include "core/units.h"
#include "core/usage.h"

namespace fairfeed::core {

struct Node;

/// A fair_share parent's record of one child.
///
/// A ready child is *lagging* from when a pick passes it over while it is below the floor, until it is
/// served. The other ready children are *competing*.
struct Account {
  /// Returns what ranks it among the competing children.
  [[nodiscard]] Usage score() const { return usage + bias; }

  /// Returns whether it is a newcomer that was put before every other child; see Balance::join.
  [[nodiscard]] bool has_a_pass() const { return is_lagging && lagging_usage < Usage{}; }

  Usage usage;
  Usage bias;  ///< a correction for size, history and age, which balance.cpp sets while it is ready
  std::int64_t carry = 0;  ///< the remainder of the last division; see Usage::add
  Share share;
  bool is_lagging = false;
  int passes = 0;       ///< how many of its latest starts in a row passed another child over
  Usage lagging_usage;  ///< ranks it among the lagging children; counts only jobs started while lagging
};

inline Rank rank_by(Usage usage, std::uint64_t tie) {
  return {static_cast<std::int64_t>(usage.ticks() >> 64U), static_cast<std::uint64_t>(usage.ticks()), tie};
}

/// Every lagging child ranks before this, and every competing one after it.
inline constexpr Rank competing_rank{.high = -(std::int64_t{3} << 60U)};

[[gnu::always_inline]] inline Rank rank_by(const Account& account, std::uint64_t tie) {
  if (!account.is_lagging) return rank_by(account.score(), tie);
  Rank rank = rank_by(account.lagging_usage, tie);
  rank.high += 2 * competing_rank.high;
  return rank;
}

class FairShare {
 public:
  FairShare(std::int64_t burst, Share largest_share) : burst_(burst), largest_share_(largest_share) {}

  /// Adds a newly ready account to the competing ones. Returns whether its usage was raised to the floor.
  bool join(Account& account);
  void leave(Account& account);

  void start_lagging(Account& account);
  void stop_lagging(Account& account);

  /// Call before an account that is lagging or below the floor starts a job that should cost `expected`.
  /// Raises its usage so that this job will take it at least to the floor. Returns false if there was no
  /// need.
  bool catch_up(Account& account, Cost expected);

  void charge(Account& account, Cost cost) {
    account.usage.add(cost, account.share, account.carry);
    uncounted_ += cost.millionths();
  }

  void saw_job(Cost cost);

  /// The new floor, before the ceiling is applied, is the higher of these two. `other_shares` is the share of
  /// a child that was charged but is not competing, `prepaid_now` is what has been charged for time that is
  /// still to come, and `least` is the lowest usage that counts.
  Usage paced_floor(Int128 other_shares, Int128 prepaid_now);
  Usage floor_below(Usage least);

  /// Sets the floor. Only a refund lowers it, and never below a value at which a child has already started.
  void set_floor(Usage floor) { floor_ = max(floor, lowest_floor_); }

  void set_largest_share(Share share);
  void change_ready_share(const Account& account, Share to);

  [[nodiscard]] Usage floor() const { return floor_; }
  [[nodiscard]] Usage credit() const { return credit_; }
  [[nodiscard]] Int128 competing_shares() const { return competing_shares_; }

  /// Returns the recent mean cost of a job in millionths, or `unknown` if none has been charged.
  [[nodiscard]] std::int64_t mean_cost_or(std::int64_t unknown) const { return mean_cost_.value_or(unknown); }
  void start_at(Usage floor);

  /// The lowest usage that any competing child will have after its next job. The floor stays below it. It is
  /// recomputed only when all of those children have reached it, which is at most once in a round.
  Usage ceiling;

  /// The rank that the most recently picked child had. The children that rank before it were passed over.
  Rank picked;

  /// What the running jobs of all the children have been charged in advance.
  Prepaid prepaid;

  /// The time up to which the floor accounts for the running jobs.
  Time moved_at;

  /// The children that have no jobs, but are kept until the floor reaches their usage.
  RankedSet<Node> retired;

  /// This is set if the node has a setting of the policy `balanced`.
  std::unique_ptr<CrowdState> crowd;

 private:
  // The floor's last move. Where each job costs the same, the next is usually alike, and needs no division.
  struct Pace {
    Int128 served = 0;
    Int128 shares = 0;
    Usage step;
  };

  void lift(Account& account, Usage to);
  void work_out_credit();

  Int128 competing_shares_ = 0;
  Pace pace_;
  Int128 uncounted_ = 0;  // charges that have not yet moved the floor
  Usage floor_;
  Usage lowest_floor_;
  Usage credit_;
  Usage least_;          // the lowest usage that counted at the last charge
  Usage lagging_floor_;  // the lowest value at which a child's lagging_usage starts
  RecentMean mean_cost_;
  std::int64_t burst_;
  Share largest_share_;
};

}  // namespace fairfeed::core
