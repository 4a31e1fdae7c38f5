// A run's claims and results, on their way into its tables.
//
// Users are served in turn, so the jobs of one commit lie all over the tables, and to change their rows would
// rewrite two pages for each user. Instead a commit adds one row to a journal. About once a second that is
// folded into the tables, in their own order.
#pragma once

#include <span>
#include <string>

#include "feeder/job.h"
#include "store/journal.h"

namespace fairfeed::store {

/// Until the next fold, a job that was claimed still has its row in `waiting`. After a rollback, make
/// another.
class RunJournal {
 public:
  explicit RunJournal(Database& database);

  [[nodiscard]] bool is_empty() const { return entries_.empty(); }

  // Within a transaction. A job that goes again must be folded before it rejoins its line.
  void note(std::span<const feeder::Result> results, feeder::WallTime now);
  void note(std::span<const feeder::Row> claims);
  void save(feeder::WallTime now);
  void fold();

 private:
  Database& database_;
  Journal journal_;
  std::string entries_;
  std::size_t saved_ = 0;  // bytes of those
  feeder::WallTime next_fold_;
};

/// Brings the tables up to date with what a run left in its journal. The caller has sole use of the queue.
void fold_run_journal(Database& database);

}  // namespace fairfeed::store
