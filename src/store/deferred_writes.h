// Buffers the starts and ends of the attempts in a `fairfeed run`, and writes them to the tables in bulk.
//
// Users are served in turn, so the jobs of one commit are scattered over the tables, and changing their rows
// would rewrite two pages for each user. Instead a commit adds one row to a journal. About once a second the
// journal is folded: its entries are applied to the tables in key order, and it is emptied.
#pragma once

#include "feeder/job.h"
#include "store/journal.h"
#include "store/transaction.h"

namespace fairfeed::store {

/// Until the next fold, a started job still has its row in `waiting`, and an ended job has no row in
/// `attempt`, so nothing may look up a job's state. After a rollback, construct a new object.
class DeferredWrites final : Transaction::Participant {
 public:
  explicit DeferredWrites(Transaction& transaction);

  [[nodiscard]] bool is_empty() const { return entries_.empty(); }
  void note_start(const feeder::Row& row);
  void note_end(const job::Outcome& outcome, job::Verdict verdict, job::WallTime now);
  /// Applies the buffered writes to the tables. Call this before a job is queued again.
  void fold();

 private:
  void save() override;
  void forget() noexcept override { entries_.clear(); }

  Journal journal_;
  std::string entries_;
  std::size_t saved_ = 0;  // how many bytes of entries_ are in the journal already
  job::WallTime now_;
  job::WallTime next_fold_;
};

/// Applies the writes that a run left in its journal, and commits. The caller must hold the queue's lock.
void apply_deferred_writes(Database& database);

/// Inserts a row into the table `attempt`, with Statement::post.
void store_attempt(Database& database, const job::Outcome& outcome, job::Verdict verdict,
                   job::WallTime ended);

}  // namespace fairfeed::store
