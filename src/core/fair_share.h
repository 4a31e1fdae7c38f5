// The fair_share order: of the children that have a job to give, the one with the lowest usage goes next.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/heap.h"
#include "core/units.h"
#include "core/usage.h"

namespace fairfeed::core {

/// What a fair_share node knows about one child.
struct Account {
  Usage usage;
  std::int64_t carry = 0;  ///< see Usage::add
  Share share;
  std::uint64_t seen = 0;  ///< breaks ties: the child seen first goes first
  std::uint32_t heap_index = not_in_heap;
};

/// An account is *ready* (it has a job to give), *retired* (nothing refers to it, and it is kept only for
/// its usage), or neither.
class FairShare {
 public:
  FairShare(std::int64_t burst, Share largest_share) : burst_(burst), largest_share_(largest_share) {}

  /// The ready account that goes next, or null.
  [[nodiscard]] Account* first() const { return ready_.top(); }

  void make_ready(Account& account);
  void make_unready(Account& account);

  /// Charges for a job as it is sent.
  void charge(Account& account, Cost cost);

  /// Corrects an earlier charge, up or down.
  void adjust(Account& account, Cost difference);

  void retire(Account& account) { retired_.push(account); }
  void unretire(Account& account);

  /// Gives up a retired account whose usage the floor has reached, or returns null. It would come back at
  /// the floor in any case, so its owner can free it.
  Account* take_forgettable();

  void set_share(Account& account, Share share);
  void set_largest_share(Share share) { largest_share_ = share; }

  /// The floor, held down to the least ready usage so that a restart lifts no stream that was waiting.
  [[nodiscard]] Usage floor_to_save() const {
    return ready_.empty() ? floor_ : std::min(floor_, ready_.top()->usage);
  }
  void restore_floor(Usage floor) { floor_ = floor; }

 private:
  struct LowestUsage {
    bool operator()(const Account& a, const Account& b) const {
      return a.usage == b.usage ? a.seen < b.seen : a.usage < b.usage;
    }
  };

  void move_floor(const Account& charged, Cost cost);

  Heap<Account, LowestUsage> ready_;
  Heap<Account, LowestUsage> retired_;
  Int128 ready_shares_ = 0;
  Usage floor_;
  RecentMean mean_cost_;
  std::int64_t burst_;
  Share largest_share_;
};

}  // namespace fairfeed::core
