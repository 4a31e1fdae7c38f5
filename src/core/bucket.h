// The token bucket behind a rate limit.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "core/units.h"
#include "fairfeed/settings.h"

namespace fairfeed::core {

/// The bucket's only state is the instant at which it will be full. It counts in picoseconds, so that a rate
/// such as 3 or 300,000 a second is not rounded to the core's microseconds.
class Bucket {
 public:
  /// Throws std::invalid_argument if the rate is out of range.
  explicit Bucket(const Rate& rate);

  [[nodiscard]] Time token_at() const { return rounded_up(full_at_ - depth_ + interval_); }
  [[nodiscard]] Time full_at() const { return rounded_up(full_at_); }

  void take(Time now) {
    full_at_ = std::max(full_at_, Int128{now.time_since_epoch().count()} * million) + interval_;
  }
  void give_back() { full_at_ -= interval_; }

  /// Makes this bucket become full when `old` would have, but no later than it would if it were empty now.
  void take_over_from(const Bucket& old, Time now) {
    full_at_ = std::min(old.full_at_, Int128{now.time_since_epoch().count()} * million + depth_);
  }

 private:
  static Time rounded_up(Int128 picoseconds) {
    const Int128 toward_zero = picoseconds / million;
    return Time{
        Duration{static_cast<std::int64_t>(toward_zero + (toward_zero * million < picoseconds ? 1 : 0))}};
  }

  Int128 interval_;
  Int128 depth_;
  Int128 full_at_ = -(Int128{1} << 81);  // far in the past, so a new bucket is full
};

}  // namespace fairfeed::core
