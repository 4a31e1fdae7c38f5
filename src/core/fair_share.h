// The fair_share order: the child with the lowest usage goes next. This is its memory of who has had what.
// floors.cpp applies it to a tree, and docs/architecture.md explains the rule.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "core/prepaid.h"
#include "core/ranked_set.h"
#include "core/units.h"
#include "core/usage.h"

namespace fairfeed::core {

struct Node;

/// What a parent knows about one child.
///
/// A ready child is *lagging* from when a pick passes it over while it is below the floor, until it is
/// served. The other ready children are *competing*.
struct Account {
  Usage usage;
  std::int64_t carry = 0;  ///< see Usage::add
  Share share;
  bool is_lagging = false;
  Usage lagging_usage;  ///< counts only the jobs that it started while lagging
};

inline Rank rank_by(Usage usage, std::uint64_t tie) {
  return {static_cast<std::int64_t>(usage.ticks() >> 64U), static_cast<std::uint64_t>(usage.ticks()), tie};
}

/// Every lagging child ranks before this, and every competing one after it.
inline constexpr Rank competing_rank{.high = -(std::int64_t{3} << 60U)};

inline Rank rank_by(const Account& account, std::uint64_t tie) {
  if (!account.is_lagging) return rank_by(account.usage, tie);
  Rank rank = rank_by(account.lagging_usage, tie);
  rank.high += 2 * competing_rank.high;
  return rank;
}

class FairShare {
 public:
  FairShare(std::int64_t burst, Share largest_share) : burst_(burst), largest_share_(largest_share) {}

  /// Call as an account becomes ready. Returns whether it was lifted to the floor.
  bool join(Account& account);
  void leave(Account& account);

  void start_lagging(Account& account);
  void stop_lagging(Account& account);

  /// Call before an account that is lagging or below the floor starts a job that should cost `expected`. It
  /// is lifted so far that this job takes it to the floor. Returns whether it was.
  bool catch_up(Account& account, Cost expected);

  void charge(Account& account, Cost cost) {
    account.usage.add(cost, account.share, account.carry);
    uncounted_ += cost.millionths();
  }

  void saw_job(Cost cost);

  /// Where the floor would go if it had no ceiling. `other_shares` are those of a child that was charged and
  /// is not competing, `least` is the lowest usage that counts, and `prepaid_now` is what has been charged
  /// for time that is still to come.
  Usage next_floor(Int128 other_shares, std::optional<Usage> least, Int128 prepaid_now);

  /// The floor falls only by a refund, and never below where a child has started from it.
  void set_floor(Usage floor) { floor_ = std::max(floor, lowest_floor_); }

  void set_largest_share(Share share);
  void change_ready_share(const Account& account, Share to);

  [[nodiscard]] Usage floor() const { return floor_; }
  [[nodiscard]] Usage credit() const { return credit_; }
  void start_at(Usage floor);

  /// No competing child's next job takes it to a lower usage than this. It is out of date once they have all
  /// reached it, so it is worked out at most once in a round.
  Usage ceiling;

  /// The rank that the child of the latest pick had. Those before it were passed over.
  Rank picked;

  /// Of all the children together.
  Prepaid prepaid;

  /// The floor has taken account of the running jobs' time up to then.
  Time moved_at;

  /// The children with no jobs that are kept for their usage, until the floor reaches it.
  RankedSet<Node> retired;

 private:
  void lift(Account& account, Usage to);
  void work_out_credit();

  Int128 competing_shares_ = 0;
  Int128 last_shares_ = 0;  // that the floor was last moved by
  Int128 uncounted_ = 0;    // charges that have not yet moved the floor
  Usage floor_;
  Usage lowest_floor_;
  Usage credit_;
  Usage least_;          // as of the last charge
  Usage lagging_floor_;  // where a lagging child's own count starts
  RecentMean mean_cost_;
  std::int64_t burst_;
  Share largest_share_;
};

}  // namespace fairfeed::core
