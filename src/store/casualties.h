// The table `casualty`, which has the jobs that failed only because a job that they come after did.
//
// When such a cause is retried it is noted in `retried_cause`, and its casualties are then retried too, a
// slice at a time. A barrier can be a cause, and a casualty.
#pragma once

#include <optional>
#include <vector>

#include "store/lookup.h"

namespace fairfeed::store {

class Casualties final : Transaction::Participant {
 public:
  Casualties(Transaction& transaction, const Lookup& lookup) : Participant(transaction), lookup_(lookup) {}

  struct Casualty {
    JobId job{};
    JobId cause{};
  };
  void add(Casualty casualty);
  /// Call these with jobs that have ended, and are being retried or deleted.
  void note_retries(JobIds jobs);
  void note_deletions(JobIds jobs);

  [[nodiscard]] bool may_have_due() const { return may_have_due_; }
  /// Returns a slice of the casualties whose causes have been retried. The caller must retry some of them.
  std::vector<JobId> find_due();

 private:
  void forget() noexcept override {
    has_any_.reset();
    may_have_due_ = true;
  }
  bool has_any();

  const Lookup& lookup_;
  std::optional<bool> has_any_;
  bool may_have_due_ = true;
};

}  // namespace fairfeed::store
