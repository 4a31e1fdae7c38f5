// Jobs that an application has stored through SQL, and that the queue has yet to take in.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "store/shared/jobs.h"

namespace fairfeed::store {

/// Applications commit in any order, so no mark among the ids says what has been seen; and a scan from the
/// start would pass every dead row. Instead each row names its transaction, and a look finds the transactions
/// that were not yet committed at the last one. They take turns, so a small one is not behind a large one.
class Arrivals {
 public:
  explicit Arrivals(Writer& writer) : write_(writer), lookup_(writer.lookup()) {}

  /// Some may have come, since the last look.
  void hear() { must_look_ = true; }

  /// After a rollback.
  void start_over();
  [[nodiscard]] bool may_have_more() const { return must_look_ || !unread_.empty(); }

  /// They are then in no state, for Jobs::admit.
  std::vector<JobRecord> take_some();

  /// Stores a change to its labels or its details.
  void amend(const JobRecord& job);

 private:
  struct Unread {
    std::int64_t transaction = 0;
    JobId after{};
  };

  void look();

  Writer& write_;
  Lookup lookup_;
  bool must_look_ = true;
  std::string snapshot_;
  std::deque<Unread> unread_;
};

}  // namespace fairfeed::store
