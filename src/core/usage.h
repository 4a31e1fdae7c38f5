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
  explicit constexpr Usage(Int128 ticks) : ticks_(within(ticks, bound)) {}

  static constexpr Usage largest() { return Usage{bound}; }

  /// Returns `cost / shares`, rounded towards zero. Both arguments are in millionths.
  static Usage ratio(Int128 cost, Int128 shares) {
    return Usage{within(cost, bound / ticks_per_unit) * ticks_per_unit / shares};
  }

  /// Returns the usage nearest to `value`, which must be within 2^77 of zero.
  static Usage near(double value) { return Usage{truncated(value * static_cast<double>(ticks_per_unit))}; }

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
  [[nodiscard]] double value() const { return to_double(ticks_) / static_cast<double>(ticks_per_unit); }

  friend Usage operator+(Usage a, Usage b) { return Usage{a.ticks_ + b.ticks_}; }
  friend Usage operator-(Usage a, Usage b) { return Usage{a.ticks_ - b.ticks_}; }
  friend bool operator==(Usage a, Usage b) { return a.ticks_ == b.ticks_; }
  friend bool operator<(Usage a, Usage b) { return a.ticks_ < b.ticks_; }

  // Those of the standard library return references, which keeps their arguments out of registers.
  friend Usage min(Usage a, Usage b) { return b < a ? b : a; }
  friend Usage max(Usage a, Usage b) { return a < b ? b : a; }

 private:
  static constexpr Int128 bound = Int128{1} << 125;

  // Clamps `value`. Nearly always, its high half alone shows that there is no need.
  static constexpr Int128 within(Int128 value, Int128 most) {
    const auto high = [](Int128 whole) { return static_cast<std::uint64_t>(whole >> 64U); };
    if (high(value) + high(most) < 2 * high(most)) [[likely]]
      return value;
    return std::clamp(value, -most, most);
  }

  Int128 ticks_ = 0;
};

}  // namespace fairfeed::core
