// Weighs what each scan of the array shows about which jobs the same hosts can take.
//
// The feeder never sees a request, only the jobs that have gone. If the same hosts can take some jobs, then
// the scheduler takes those of the highest score first, and any of equal score as readily as another. Each
// departure from that adds to a sum of log odds, as in a CUSUM test.
#pragma once

#include <array>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "boinc/classes/occupant.h"

namespace fairfeed::boinc {

/// Evidence is conclusive at these log odds, which are about 160,000 to 1.
inline constexpr double conclusive = 12;

class Witness {
 public:
  explicit Witness(const Occupants& left) : left_(left) {}

  /// Weighs the jobs that a scan found taken against those that are left. Returns the groups whose evidence
  /// has changed.
  std::vector<Group*> see(std::span<const Occupant> taken, core::Time now);

  /// How the jobs of two classes have fared against each other.
  struct Match {
    double surplus = 0;   ///< how many more of the first's were taken than chance would give
    double squares = 0;   ///< the sum of the squares of each contest's surplus
    double variance = 0;  ///< what chance would make that sum
  };

  /// The lower class comes first. The caller resets a match that it has judged.
  std::map<std::pair<ClassId, ClassId>, Match> matches;

  /// Returns how many jobs have been taken since the class last had a job that they did not all outrank.
  [[nodiscard]] std::size_t outranked_for(ClassId id) const { return outranked_.at(id); }

  /// Forgets what concerns a class whose groups have changed.
  void forget(ClassId id);

 private:
  template <class Value>
  using ByClass = std::array<Value, most_classes>;

  struct Tally {
    std::size_t entered = 0;
    std::size_t won = 0;
  };

  void weigh_contest(std::int64_t score, std::span<const Occupant> taken, core::Time now);
  void weigh_matches(const ByClass<Tally>& tallies);

  const Occupants& left_;
  std::vector<Group*> changed_;
  ByClass<std::size_t> outranked_{};
};

}  // namespace fairfeed::boinc
