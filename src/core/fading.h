// A sum that fades with time.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/units.h"

namespace fairfeed::core {

/// An amount that halves in each half-life. It is brought up to date only when it is used, so nothing has to
/// sweep the idle ones.
struct Fading {
  [[nodiscard]] double at(Time now, Duration half_life) const {
    return is_recent(now, half_life) ? amount
                                     : amount * std::exp2(static_cast<double>((as_of - now).count()) /
                                                          static_cast<double>(half_life.count()));
  }

  /// Adds `more`, which may be negative, but stops at zero. Returns how much was added.
  double add(double more, Time now, Duration half_life) {
    if (amount == 0 || !is_recent(now, half_life)) *this = {amount == 0 ? 0 : at(now, half_life), now};
    more = std::max(more, -amount);
    amount += more;
    return more;
  }

  /// Returns whether it has faded by less than a thousandth, which is not worth an exponential.
  [[nodiscard]] bool is_recent(Time now, Duration half_life) const {
    return now - as_of <= half_life / 1'024;
  }

  double amount = 0;
  Time as_of;
};

}  // namespace fairfeed::core
