// The quantities that the core counts in. All are integers, so every run of the same input agrees.
#pragma once

#include <algorithm>
#include <chrono>
#include <compare>
#include <cstdint>

namespace fairfeed::core {

__extension__ using Int128 = __int128;
__extension__ using UInt128 = unsigned __int128;

using Duration = std::chrono::microseconds;

/// An instant on whichever clock the caller drives: the core never reads one.
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline constexpr std::int64_t million = 1'000'000;

// These three give the same results as std::llround and static_cast, which call the run-time library. A
// balanced pick makes dozens of such conversions.

/// A value beyond 64 bits gives the nearest one within them.
inline std::int64_t nearest(double value) {
  constexpr double most = 0x1.fffffffffffffp62;
  value = std::clamp(value, -most, most);
  const auto whole = static_cast<std::int64_t>(value);
  const double rest = value - static_cast<double>(whole);
  return whole + (rest >= 0.5 ? 1 : 0) - (rest <= -0.5 ? 1 : 0);
}

inline double to_double(Int128 value) {
  const auto narrow = static_cast<std::int64_t>(value);
  return narrow == value ? static_cast<double>(narrow) : static_cast<double>(value);
}

inline Int128 truncated(double value) {
  return value > -0x1p63 && value < 0x1p63 ? static_cast<std::int64_t>(value) : static_cast<Int128>(value);
}

[[nodiscard]] bool is_share(double value);
[[nodiscard]] bool is_cost(double value);

/// A stream's weight, to six decimal places.
class Share {
 public:
  Share() = default;

  /// Throws std::invalid_argument unless `is_share(value)`.
  explicit Share(double value);

  [[nodiscard]] std::int64_t millionths() const { return millionths_; }
  [[nodiscard]] double value() const { return static_cast<double>(millionths_) / million; }
  friend bool operator==(Share, Share) = default;
  friend bool operator<(Share a, Share b) { return a.millionths_ < b.millionths_; }

 private:
  std::int64_t millionths_ = million;
};

/// What a job is charged, to six decimal places: one job, one second, or one unit of a label.
/// A negative cost is a refund.
class Cost {
 public:
  Cost() = default;

  /// Throws std::invalid_argument unless `is_cost(value)`. Zero becomes one millionth, because a stream of
  /// free jobs would never give up its turn.
  explicit Cost(double value);

  static constexpr Cost from_millionths(std::int64_t millionths) { return Cost{millionths, 0}; }
  static constexpr Cost of(Duration runtime) { return from_millionths(runtime.count()); }

  [[nodiscard]] constexpr std::int64_t millionths() const { return millionths_; }
  constexpr Cost operator-() const { return from_millionths(-millionths_); }
  friend bool operator==(Cost, Cost) = default;

 private:
  constexpr Cost(std::int64_t millionths, int /*unchecked*/) : millionths_(millionths) {}

  std::int64_t millionths_ = million;
};

/// An exponential moving average, in which each new value has a weight of one eighth.
class RecentMean {
 public:
  void add(std::int64_t value) { mean_ = mean_ < 0 ? value : mean_ + (value - mean_) / 8; }
  [[nodiscard]] std::int64_t value_or(std::int64_t unknown) const { return mean_ < 0 ? unknown : mean_; }

 private:
  std::int64_t mean_ = -1;
};

}  // namespace fairfeed::core
