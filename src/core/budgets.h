// Budgets, which bound how much of a resource the jobs below a node may hold over a sliding period of time.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/units.h"
#include "fairfeed/settings.h"

namespace fairfeed::core {

struct Budget {
  std::string resource;
  double seconds = 0;  ///< The amount held, multiplied by the time for which it is held.
  Duration period{};
};

/// What one node has spent of one resource: a running total at some times, and a straight line between them.
struct Spent {
  struct Mark {
    Time time;
    double total = 0;
  };

  Path path;
  std::string resource;
  std::deque<Mark> marks;
};

/// It keeps the accounts. The Tree closes a node's limit on the resource while its budget is spent.
class Budgets {
 public:
  struct Change {
    Path path;
    std::string resource;
    bool is_spent = false;
  };

  /// Records that the jobs below a node hold `more` of the resource, which may be negative, and have since
  /// `since`. Time that a restored account has counted is not counted again.
  void hold(const Path& path, const Budget& budget, double more, Time since, Time now);

  /// Returns the budgets that have run out, or have room again.
  std::vector<Change> advance(Time now);
  [[nodiscard]] Time next_change() const { return timers_.empty() ? Time::max() : timers_.begin()->first; }

  /// Returns when a spent budget has room again if its running jobs go on, or nothing if it is not spent.
  [[nodiscard]] std::optional<Time> spent_until(const Path& path, const std::string& resource) const;

  /// Returns the accounts that have changed since the last call.
  std::vector<Spent> take_unsaved(Time now);
  void restore(Spent spent, const Budget& budget, Time now);

 private:
  using Key = std::pair<std::vector<std::string>, std::string>;

  struct Account {
    [[nodiscard]] double total_at(Time time) const;
    [[nodiscard]] double spent_at(Time time) const { return total_at(time) - total_at(time - budget.period); }
    [[nodiscard]] bool lacks_room(Time now) const;
    [[nodiscard]] Time next_look(Time now) const;
    void mark(Time now);

    Budget budget;
    std::deque<Spent::Mark> marks;
    double held = 0;
    Time restored_to = Time::min();
    Time timer = Time::max();
    bool is_spent = false;
    bool is_unsaved = false;
  };

  void set_timer(const Key& key, Account& account, Time time);

  std::map<Key, Account> accounts_;
  std::set<std::pair<Time, Key>> timers_;
};

}  // namespace fairfeed::core
