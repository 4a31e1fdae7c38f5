// What running jobs have been charged for time that has not yet passed.
#pragma once

#include "core/units.h"

namespace fairfeed::core {

/// The sum of `size * (paid until - now)` over the running jobs, in millionths of a cost. Reading it is O(1),
/// however many jobs run. Adding a term with a `sign` of -1 removes it exactly.
class Prepaid {
 public:
  void add(double size, Time paid_until, int sign) {
    const Int128 rate = Int128{sign} * nearest(size * (std::int64_t{1} << fraction_bits));
    rate_ += rate;
    at_time_zero_ += rate * paid_until.time_since_epoch().count();
  }

  /// Adds a term that does not shrink as time passes.
  void add(Cost cost, int sign) {
    at_time_zero_ += Int128{sign} * cost.millionths() * (Int128{1} << fraction_bits);
  }

  [[nodiscard]] Int128 at(Time now) const {
    return (at_time_zero_ - rate_ * now.time_since_epoch().count()) >> fraction_bits;
  }
  [[nodiscard]] bool is_shrinking() const { return rate_ != 0; }

 private:
  static constexpr int fraction_bits = 32;

  Int128 rate_ = 0;
  Int128 at_time_zero_ = 0;
};

/// The advance charges of the running jobs below one child of a node that charges for run time.
struct RunningCharges {
  Prepaid prepaid;
  Prepaid not_to_save;  ///< the part of the child's usage that is not saved; see Tree::take_unsaved
};

}  // namespace fairfeed::core
