// The jobs that an application has stored through SQL, and that the queue has yet to admit.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "store/tables.h"

namespace fairfeed::store {

/// Applications commit in any order, so a highest-seen id would miss jobs, and a scan from the start would
/// pass every dead row. Instead each row records its transaction, and a poll finds the transactions that have
/// committed since the last poll. They are read in turns, so a small one does not wait behind a large one.
class Arrivals final : Transaction::Participant {
 public:
  explicit Arrivals(Tables& tables) : Participant(tables.transaction), tables_(tables) {}

  /// Notes that jobs may have arrived since the last poll.
  void hear() { must_look_ = true; }

  [[nodiscard]] bool may_have_more() const { return must_look_ || !unread_.empty(); }

  /// Returns the next slice of arrived jobs. The caller must admit or end each one in this transaction.
  std::vector<JobRecord> take_some();

  /// Stores the job's changed labels and details.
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
