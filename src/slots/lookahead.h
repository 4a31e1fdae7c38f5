// How many jobs to choose before a worker is free for them.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "core/units.h"

namespace fairfeed::slots {

/// A job in a slot can no longer give way to a newcomer's, but each commit must carry enough jobs to keep the
/// workers busy through the next. So the slots hold one `horizon` of work: no jobs at all when they are slow,
/// and thousands when they take microseconds.
class Lookahead {
 public:
  /// Records a batch's mean run time. The estimate rises at once, but falls only gradually.
  void saw_runtime(core::Duration mean) {
    const auto nanoseconds = std::chrono::nanoseconds{std::min(mean, longest)};
    runtime_ = std::max(nanoseconds, runtime_ - (runtime_ - nanoseconds) / 8);
  }

  /// Records a commit's duration. It keeps the quickest recent one, which best shows the disk's own cost.
  void saw_commit(core::Duration time) {
    commit_ = std::min(time, commit_ + commit_ / 16 + core::Duration{1});
  }

  [[nodiscard]] core::Duration horizon() const { return std::clamp(4 * commit_, shortest, longest / 2); }

  [[nodiscard]] std::size_t jobs(std::size_t workers) const {
    const auto each = horizon() / std::max(runtime_, std::chrono::nanoseconds{1'000});
    return workers * static_cast<std::size_t>(each);
  }

 private:
  static constexpr core::Duration shortest = std::chrono::milliseconds{5};
  static constexpr core::Duration longest = std::chrono::milliseconds{100};

  std::chrono::nanoseconds runtime_ = 2 * shortest;
  core::Duration commit_ = shortest / 4;
};

}  // namespace fairfeed::slots
