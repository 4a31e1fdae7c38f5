// The token bucket behind a rate limit.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>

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

  [[nodiscard]] bool counts_cost() const { return counts_cost_; }

  /// Takes the tokens for a job that starts.
  void take(Time now, Cost cost) {
    if (counts_cost_) return correct(now, cost);
    full_at_ = std::max(full_at_, picoseconds_of(now)) + interval_;
  }
  void give_back(Time now, Cost cost) {
    if (counts_cost_) return correct(now, -cost);
    full_at_ -= interval_;
  }

  /// Takes `more` tokens, or gives them back if that is negative. The bucket must count cost.
  void correct(Time now, Cost more);

  /// Starts from the emptiest of the buckets in `old` that count the same. One that counts starts becomes
  /// full when that would have, but no later than if it were empty now. One that counts cost lacks as many
  /// tokens as that did, and has no more debt.
  void take_over_from(std::span<const Bucket> old, Time now);

 private:
  static Int128 picoseconds_of(Time time) { return Int128{time.time_since_epoch().count()} * million; }
  static Time rounded_up(Int128 picoseconds) {
    const Int128 toward_zero = picoseconds / million;
    return Time{
        Duration{static_cast<std::int64_t>(toward_zero + (toward_zero * million < picoseconds ? 1 : 0))}};
  }

  Int128 interval_;
  Int128 depth_;
  Int128 full_at_ = -(Int128{1} << 81);  // far in the past, so a new bucket is full
  bool counts_cost_;
};

}  // namespace fairfeed::core
