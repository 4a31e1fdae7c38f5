// Usage: a sum of cost / share, kept exactly.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/units.h"

namespace fairfeed::core {

/// A 128-bit fixed-point number, with 48 bits after the point. Its smallest unit is a *tick*.
///
/// One charge is at most 10^12 / 10^-6 < 2^60, or 2^108 ticks, and sums saturate at 2^125 ticks, so no
/// addition overflows. Saturating takes 10^17 jobs at the smallest share.
class Usage {
 public:
  static constexpr Int128 ticks_per_unit = Int128{1} << 48;

  Usage() = default;
  explicit constexpr Usage(Int128 ticks) : ticks_(std::clamp(ticks, -bound, bound)) {}

  /// Returns `cost / shares`, rounded towards zero. Both arguments are in millionths.
  static Usage ratio(Int128 cost, Int128 shares) {
    constexpr Int128 largest = bound / ticks_per_unit;
    return Usage{std::clamp(cost, -largest, largest) * ticks_per_unit / shares};
  }

  /// Returns the usage nearest to `value`, which must be within 2^77 of zero.
  static Usage near(double value) {
    return Usage{static_cast<Int128>(value * static_cast<double>(ticks_per_unit))};
  }

  /// Adds `cost / share`. The division's remainder goes in `carry` and into the next call, so that ten
  /// tenths equal four quarters, and a refund undoes a charge to the last bit.
  void add(Cost cost, Share share, std::int64_t& carry) {
    const Int128 dividend = cost.millionths() * ticks_per_unit + carry;
    Int128 step = dividend / share.millionths();
    carry = static_cast<std::int64_t>(dividend - step * share.millionths());
    if (carry < 0) {
      carry += share.millionths();
      --step;
    }
    *this = Usage{ticks_ + step};
  }

  [[nodiscard]] Int128 ticks() const { return ticks_; }
  [[nodiscard]] double value() const {
    return static_cast<double>(ticks_) / static_cast<double>(ticks_per_unit);
  }

  friend Usage operator+(Usage a, Usage b) { return Usage{a.ticks_ + b.ticks_}; }
  friend Usage operator-(Usage a, Usage b) { return Usage{a.ticks_ - b.ticks_}; }
  friend bool operator==(Usage a, Usage b) { return a.ticks_ == b.ticks_; }
  friend bool operator<(Usage a, Usage b) { return a.ticks_ < b.ticks_; }

 private:
  static constexpr Int128 bound = Int128{1} << 125;

  Int128 ticks_ = 0;
};

}  // namespace fairfeed::core
