// A claim records that a worker has a job. Claims are few and short-lived, so they are kept in memory and
// stored as a journal. Inserting and deleting a row for each would be a third of the database's work.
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
  std::string holder;  ///< A JSON object that says who has the lease. It is empty for a job that dies with
                       ///< its feeder.
  /// When the job was claimed. It is absent for a claim that a run left in the table `claim`.
  std::optional<job::WallTime> since;
  bool cancelled = false;
};

/// The current claims. They are loaded from the database on first use.
class Claims final : Transaction::Participant {
 public:
  explicit Claims(Transaction& transaction)
      : Participant(transaction), journal_(transaction.database(), "claim") {}

  /// Returns the job's claim, or null if it is not running. The pointer is valid until the claims change.
  const Claim* find(job::JobId job);
  /// Returns all claims, sorted by job id.
  std::vector<Claim> all();

  /// Only the feeder adds and removes claims, and never within a savepoint.
  void add(Claim claim);
  void remove(job::JobId job, int attempt);
  /// Marks a running job, so that it ends as cancelled unless its attempt succeeds.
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
  std::string last_holder_;  // the next holder is stored without the prefix that it shares with this one
  std::size_t removed_ = 0;  // entries in the journal that remove a claim
};

}  // namespace fairfeed::store
