// The claims, which are the jobs that workers have. They are few and short-lived, so they are kept in memory
// and stored as a journal. To insert and delete a row for each would be a third of the database's work.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "feeder/job.h"
#include "store/journal.h"
#include "store/transaction.h"

namespace fairfeed::store {

struct Claim {
  job::JobId job{};
  feeder::Tries tries;
  std::string holder;  ///< A JSON object that says who has the lease. It is empty for a job in the slots.
  std::optional<job::WallTime>
      since;  ///< This is absent for a row of the table `claim`, which a run has left.
  bool cancelled = false;
};

/// It reads the database when it is first used.
class Claims final : Transaction::Participant {
 public:
  explicit Claims(Transaction& transaction)
      : Participant(transaction), journal_(transaction.database(), "claim") {}

  /// Returns null if the job is not running. The pointer lasts until the next change.
  const Claim* find(job::JobId job);
  /// Returns them in the order of their jobs.
  std::vector<Claim> all();

  /// Only the feeder adds and removes claims, and never within a savepoint.
  void add(Claim claim);
  void remove(job::JobId job, int attempt);
  /// Marks a running job, so that it ends as cancelled when its worker lets go of it.
  void cancel(job::JobId job);

 private:
  void save() override;
  void forget() noexcept override { is_read_ = false; }
  void read();
  void replay(Unpacker& entry);
  void note_added(const Claim& claim);
  void note_cancelled(job::JobId job);

  Journal journal_;
  bool is_read_ = false;
  std::unordered_map<job::JobId, Claim> claims_;
  std::vector<job::JobId> cancelled_;  // in this transaction
  std::string unsaved_;
  std::string last_holder_;  // the next holder is written as its difference from this one
  std::size_t removed_ = 0;  // entries in the journal that remove a claim
};

}  // namespace fairfeed::store
