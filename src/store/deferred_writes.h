// The starts and ends of a run's attempts, on their way into the tables.
//
// Users are served in turn, so the jobs of one commit lie all over the tables, and to change their rows would
// rewrite two pages for each user. Instead a commit adds one row to a journal. About once a second the
// journal is folded into the tables, in their own order.
#pragma once

#include "feeder/job.h"
#include "store/journal.h"
#include "store/transaction.h"

namespace fairfeed::store {

/// Until the next fold, a job that has started still has its row in `waiting`, and one that has ended has no
/// row in `attempt`. So nothing may look up a job's state meanwhile. After a rollback, make another.
class DeferredWrites final : Transaction::Participant {
 public:
  explicit DeferredWrites(Transaction& transaction);

  [[nodiscard]] bool is_empty() const { return entries_.empty(); }
  void note_start(const feeder::Row& row);
  void note_end(const job::Outcome& outcome, job::Verdict verdict, job::WallTime now);
  /// A job that goes again must be folded before it rejoins its line.
  void fold();

 private:
  void save() override;
  void forget() noexcept override { entries_.clear(); }

  Journal journal_;
  std::string entries_;
  std::size_t saved_ = 0;  // bytes of those
  job::WallTime now_;
  job::WallTime next_fold_;
};

/// Folds what a run left in its journal, and commits. The caller has sole use of the queue.
void apply_deferred_writes(Database& database);

/// Posts a row of the table `attempt`.
void store_attempt(Database& database, const job::Outcome& outcome, job::Verdict verdict,
                   job::WallTime ended);

}  // namespace fairfeed::store
