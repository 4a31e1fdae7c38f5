// The table `event`, which records every change of a job's state, in order.
//
// A commit can carry thousands of events, so they are packed into one row, keyed by the last event's number.
#pragma once

#include <functional>

#include "job/job.h"
#include "store/transaction.h"

namespace fairfeed::store {

/// Visits the stored events whose numbers are over `after`, each with the time of its commit. It stops after
/// the row that has the event `up_to`.
using VisitEvent = std::function<void(const job::Event&, job::WallTime)>;
void read_events(Database& database, std::int64_t after, const VisitEvent& visit,
                 std::int64_t up_to = INT64_MAX);

/// Returns the number of the latest stored event, or zero if there is none.
std::int64_t last_stored_event(Database& database);

class Events final : Transaction::Participant {
 public:
  explicit Events(Transaction& transaction) : Participant(transaction) {}

  /// Gives the events their numbers, and stores them with the transaction.
  void record(std::span<job::Event> events, job::WallTime now);
  /// Sets a callback that receives each event when it is recorded, which is before it is committed.
  void watch(std::function<void(const job::Event&)> watcher) { watcher_ = std::move(watcher); }
  /// Returns the number of the latest event, or zero if there has been none.
  std::int64_t last();
  void read(std::int64_t after, const VisitEvent& visit) {
    read_events(transaction().database(), after, visit);
  }

  /// Returns the last event number in a slice of the oldest events that precede `before`, or zero if none do.
  std::int64_t find_old(job::WallTime before);
  /// Deletes the events up to `number`. `find_old` never selects the latest row, so no number is used twice.
  void delete_up_to(std::int64_t number);

 private:
  // An event is written as its difference from the one before it in the same row.
  struct Row {
    std::string bytes;
    std::int64_t count = 0;
    job::JobId job{};
    std::string user;
    std::string reason;
  };

  void save() override;
  void forget() noexcept override;

  std::function<void(const job::Event&)> watcher_;
  std::optional<std::int64_t> last_;
  Row unsaved_;
  job::WallTime now_;
};

}  // namespace fairfeed::store
