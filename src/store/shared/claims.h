// The jobs that workers have. They are few and short-lived, so they are kept in memory, and stored as a
// journal: to insert and delete a row for each would be a third of all that the database does for a job.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "feeder/job.h"
#include "store/journal.h"

namespace fairfeed::store {

struct Claim {
  feeder::JobId job{};
  feeder::Tries tries;
  std::string holder;                     ///< a JSON object, unless it went through the slots
  std::optional<feeder::WallTime> since;  ///< absent for a row of the table `claim`, which a run has left
  bool cancelled = false;
};

/// It reads the database when it is first used. Changes are made within a transaction.
class Claims {
 public:
  explicit Claims(Database& database) : database_(database), journal_(database, "claim") {}

  /// Null if there is none. It lasts until the next change.
  const Claim* find(feeder::JobId job);

  /// By job.
  std::vector<Claim> all();

  void add(Claim claim);

  /// Returns whether it was cancelled.
  bool remove(feeder::JobId job, int attempt);

  /// The one change that can be undone, until `keep`.
  void cancel(feeder::JobId job);
  void keep();
  void undo();

  void save();

  /// After a rollback.
  void forget() {
    is_read_ = false;
    cancelled_.clear();
  }

 private:
  void read();
  void replay(Unpacker& entry);
  void note_added(const Claim& claim);
  void note_cancelled(feeder::JobId job);

  Database& database_;
  Journal journal_;
  bool is_read_ = false;
  std::unordered_map<feeder::JobId, Claim> claims_;
  std::vector<feeder::JobId> cancelled_;  // and not yet kept
  std::string unsaved_;
  std::string last_holder_;  // the next is written as how it differs
  std::size_t removed_ = 0;  // in the journal
};

}  // namespace fairfeed::store
