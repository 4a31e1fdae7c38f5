// The jobs that an application has stored through SQL, and that the queue has yet to admit.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "store/tables.h"

namespace fairfeed::store {

/// Applications commit in any order, so no mark among the ids says what has been seen; and a scan from the
/// start would pass every dead row. Instead each row names its transaction, and a look finds the transactions
/// that were not yet committed at the last one. They take turns, so a small one is not behind a large one.
class Arrivals final : Transaction::Participant {
 public:
  explicit Arrivals(Tables& tables) : Participant(tables.transaction), tables_(tables) {}

  /// Some may have come, since the last look.
  void hear() { must_look_ = true; }

  [[nodiscard]] bool may_have_more() const { return must_look_ || !unread_.empty(); }

  /// Returns a slice of them. The caller must admit or end each one in this transaction.
  std::vector<JobRecord> take_some();

  /// Stores a change to its labels or its details.
  void amend(const JobRecord& job);

 private:
  struct Unread {
    std::int64_t transaction = 0;
    JobId after{};
  };

  void forget() noexcept override;

  Tables& tables_;
  const Lookup& lookup_ = tables_.lookup;
  bool must_look_ = true;
  std::string snapshot_;
  std::deque<Unread> unread_;
};

}  // namespace fairfeed::store
