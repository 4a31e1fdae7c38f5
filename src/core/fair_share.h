// The fair_share order: the child with the lowest usage goes next. This is its memory of who has had what.
#pragma once

#include <cstdint>
#include <optional>

#include "core/ranked_set.h"
#include "core/units.h"
#include "core/usage.h"

namespace fairfeed::core {

struct Node;

/// What a parent knows about one child.
struct Account {
  Usage usage;
  std::int64_t carry = 0;  ///< see Usage::add
  Share share;
};

inline Rank rank_by(Usage usage, std::uint64_t tie) {
  return {static_cast<std::int64_t>(usage.ticks() >> 64U), static_cast<std::uint64_t>(usage.ticks()), tie};
}

class FairShare {
 public:
  FairShare(std::int64_t burst, Share largest_share) : burst_(burst), largest_share_(largest_share) {}

  /// As an account becomes ready, and as it ceases to be.
  void join(Account& account);
  void leave(const Account& account) { ready_shares_ -= account.share.millionths(); }

  void saw_job(Cost cost);

  /// Call once `charged` has had `cost` added and its place among the ready is settled.
  void move_floor(const Account& charged, bool still_ready, const Account* least_ready, Cost cost);

  void set_largest_share(Share share);
  void change_ready_share(Share from, Share to) { ready_shares_ += to.millionths() - from.millionths(); }

  [[nodiscard]] Usage floor() const { return floor_; }
  void start_at(Usage floor);

  /// The children with no jobs that are kept for their usage, until the floor reaches it.
  RankedSet<Node> retired;

 private:
  void work_out_credit();

  Int128 ready_shares_ = 0;
  Usage floor_;
  Usage credit_;
  Usage least_;  // as of the last charge
  RecentMean mean_cost_;
  std::int64_t burst_;
  Share largest_share_;
};

}  // namespace fairfeed::core
