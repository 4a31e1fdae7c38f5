// How many jobs each user has in each state, and how long those have run.
//
// The counts follow from the events. The table `tally` has them as of the event that the setting `tallied`
// names, and the later events are folded into it from time to time.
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

/// It reads the database when it is first asked, and then keeps count in memory.
class Tallies final : Transaction::Participant {
 public:
  Tallies(Transaction& transaction, Events& events) : Participant(transaction), events_(events) {}

  /// Whether the table can be trusted. It cannot after an old release's run, or a salvage.
  bool is_kept();
  /// Counts the queue's jobs afresh.
  void rebuild();
  /// Counts events that are about to be recorded.
  void count(std::span<const job::Event> events);
  /// Makes sure that the table shows the events up to that number, so that they can be deleted.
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
  mutable std::int64_t commits_ = 0;  // since then
  mutable std::unordered_map<std::string, Tally> unfolded_;  // what the table lacks
  // These include what is unfolded. A status goes through them all, which a hash table would make slow.
  mutable std::deque<UserTotals> known_;
  mutable std::unordered_map<std::string_view, Tally*> known_by_user_;
};

}  // namespace fairfeed::store
