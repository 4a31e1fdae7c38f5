// Finds the classes: the sets of jobs that the same hosts can take.
//
// All jobs start in one class. A group that hosts take much later or much sooner than the rest of its class
// is set apart as a new one, and two classes that hosts take alike are joined again.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "boinc/classes/evidence.h"

namespace fairfeed::boinc {

struct HostClass {
  core::Time untaken_since;
  std::optional<std::int64_t> last_taken;  ///< as in Group
  std::int64_t made = 0;                   ///< on that same clock
  std::int64_t taken = 0;                  ///< since its groups last changed
  double recent = 0;                       ///< the jobs taken of late
  int moves = 0;                           ///< the most that any of its groups has been set apart
};

/// Each class's weight in the division of the array.
using Weights = std::map<ClassId, double>;

/// Divides `total` by the weights. Each class gets one before any gets a second, and none gets more than it
/// wants, if `wanted` names it.
std::map<ClassId, std::size_t> apportion(std::size_t total, const Weights& weights,
                                         const std::map<ClassId, std::size_t>& wanted = {});

class HostClasses {
 public:
  HostClasses(Groups& groups, const Occupants& occupants, core::Time now)
      : groups_(groups), occupants_(occupants), classes_{{0, {now}}} {}

  struct Change {
    ClassId from;
    ClassId to;
    bool is_join;  ///< otherwise some of the groups of `from` were set apart
  };

  /// Records the jobs that a scan found taken, if any. Returns the change that they led to.
  std::optional<Change> see(std::span<const Occupant> taken, core::Time now);

  /// Notes which classes have no job in the array, as no host can be said to refuse those.
  void excuse_the_absent(core::Time now);

  [[nodiscard]] const std::map<ClassId, HostClass>& all() const { return classes_; }
  [[nodiscard]] std::int64_t taken() const { return taken_; }
  [[nodiscard]] ClassId busiest() const { return busiest_; }

  /// Returns whether five arrays' worth of other jobs have been taken since the class was made, and none of
  /// its.
  [[nodiscard]] bool is_shunned(ClassId id) const;

  /// The class from which most is taken weighs 2, and each other that is in use weighs 1. Those that had none
  /// of the last ten arrays' worth weigh 0.5 together, and those that never had a job taken 0.1 together. A
  /// class weighs more while it is on trial for being joined to another.
  [[nodiscard]] Weights weights() const;

 private:
  void count(std::span<const Occupant> taken, core::Time now);
  std::optional<Change> split(const std::vector<Group*>& changed);
  std::optional<Change> join_alike();
  std::optional<Change> join_outranked();
  std::optional<Change> join_to_make_room();
  [[nodiscard]] bool share_a_kind(ClassId first, ClassId second) const;
  [[nodiscard]] std::vector<Group*> blame_for_later(Group& group) const;
  [[nodiscard]] std::vector<Group*> blame_for_sooner(Group& group) const;
  Change set_apart(ClassId from, const std::vector<Group*>& groups);
  Change join(ClassId first, ClassId second);
  [[nodiscard]] std::optional<ClassId> class_of_siblings(ClassId from, const Group& group) const;
  [[nodiscard]] ClassId class_for_newcomers(ClassId from) const;
  void start_afresh(const Change& change);
  [[nodiscard]] bool is_recent(std::optional<std::int64_t> last_taken) const;
  [[nodiscard]] double arrays(double count) const { return count * static_cast<double>(occupants_.size()); }

  using Pair = std::pair<ClassId, ClassId>;

  // The second match of a pair whose first found them alike.
  struct Trial {
    Pair pair;
    ClassId enlarged;
    std::int64_t began;  // as in Group::last_taken
  };

  Groups& groups_;
  const Occupants& occupants_;
  Witness witness_{occupants_};
  std::map<ClassId, HostClass> classes_;
  std::optional<Trial> trial_;
  std::map<Pair, int> failed_trials_;
  ClassId busiest_ = 0;
  std::int64_t taken_ = 0;
};

}  // namespace fairfeed::boinc
