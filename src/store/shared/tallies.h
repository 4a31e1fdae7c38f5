// How many jobs each user has in each state, and what they have been served.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/units.h"
#include "store/journal.h"

namespace fairfeed::store {

struct Tally {
  Tally& operator+=(const Tally& other);
  [[nodiscard]] std::int64_t jobs() const { return unfinished + done + failed + cancelled; }

  std::int64_t staged = 0;
  std::int64_t unfinished = 0;
  std::int64_t done = 0;
  std::int64_t failed = 0;
  std::int64_t cancelled = 0;
  std::int64_t ran = 0;  ///< attempts
  core::Duration service{};
};

struct UserTotals : Tally {
  std::string user;
};

struct Totals : Tally {
  std::int64_t users = 0;
};

/// It reads the database when it is first asked, and then keeps count in memory.
class Tallies {
 public:
  explicit Tallies(Database& database) : database_(database), journal_(database, "tally") {}

  /// Counts the queue's jobs afresh, within a transaction.
  void rebuild();

  /// A change, which `of` shows at once and the others after `keep`.
  Tally& add_to(const std::string& user) { return changes_[user]; }
  void keep();
  void undo() { changes_.clear(); }

  /// Stores all the changes, within a transaction if there are any.
  void save();

  /// After a rollback.
  void forget();

  Tally of(const std::string& user);
  Totals total();

  /// Those with most jobs unfinished first, of those whose names have `part`.
  std::vector<UserTotals> users(std::size_t limit, std::size_t offset, std::string_view part = {});

  /// From now on, no question needs the database.
  void read_all();

 private:
  void replay();
  Tally& known(std::string_view user);
  void forget_known();

  Database& database_;
  Journal journal_;
  bool replayed_ = false;
  bool has_all_ = false;
  std::unordered_map<std::string, Tally> changes_;
  std::string unsaved_;
  std::unordered_map<std::string, Tally> unfolded_;  // what the table lacks

  // With that. A status goes through them all, which a hash table's scattered nodes would make slow.
  std::deque<UserTotals> known_;
  std::unordered_map<std::string_view, Tally*> known_by_user_;
};

}  // namespace fairfeed::store
