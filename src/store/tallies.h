// How many jobs each user has in each state, and how long those have run.
//
// The counts are derived from the events. The table `tally` has them as of the event whose number is in the
// setting `tallied`. Later events are counted in memory, and folded into the table from time to time.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/units.h"
#include "store/events.h"

namespace fairfeed::store {

struct Tally {
  Tally& operator+=(const Tally& other);
  [[nodiscard]] std::int64_t jobs() const { return unfinished + done + failed + cancelled; }

  std::int64_t staged = 0;
  std::int64_t unfinished = 0;
  std::int64_t done = 0;
  std::int64_t failed = 0;
  std::int64_t cancelled = 0;
  std::int64_t ran = 0;  ///< The number of attempts that have run.
  core::Duration service{};
};

struct UserTotals : Tally {
  std::string user;
};

struct Totals : Tally {
  std::int64_t users = 0;
};

/// The tallies are loaded from the database on first use, and then kept up to date in memory.
class Tallies final : Transaction::Participant {
 public:
  Tallies(Transaction& transaction, Events& events) : Participant(transaction), events_(events) {}

  /// Returns whether the table is up to date. It is not after a salvage, or after a run by an old release.
  bool is_kept();
  /// Counts the queue's jobs afresh.
  void rebuild();
  /// Counts events that are about to be recorded.
  void count(std::span<const job::Event> events);
  /// Makes sure that the table includes the events up to `event`, so that they can be deleted.
  void fold_up_to(std::int64_t event);

  Tally of(const std::string& user) const;
  Totals total() const;
  /// Returns a page of the users whose names contain `part`, those with the most unfinished jobs first.
  std::vector<UserTotals> users(std::size_t limit, std::size_t offset, std::string_view part = {}) const;
  /// Reads the whole table, so that no later question needs the database.
  void read_all() const;

 private:
  void fold();
  void save() override;
  void forget() noexcept override;
  void add(const std::string& user, const Tally& change);
  void replay() const;
  Tally& known(std::string_view user) const;
  void forget_known() const;

  Events& events_;
  mutable bool is_replayed_ = false;
  mutable bool has_all_ = false;
  mutable std::int64_t folded_ = 0;   // the number of the last event that the table shows
  mutable std::int64_t commits_ = 0;  // the number of commits since that event
  mutable std::unordered_map<std::string, Tally> unfolded_;  // changes not yet in the table
  // These totals include `unfolded_`. A status request scans them all, which is slow in a hash table.
  mutable std::deque<UserTotals> known_;
  mutable std::unordered_map<std::string_view, Tally*> known_by_user_;
};

}  // namespace fairfeed::store
