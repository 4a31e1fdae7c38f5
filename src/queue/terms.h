// The type names that all of the queue's code uses, and its notion of the current time.
#pragma once

#include <chrono>

#include "job/job.h"
#include "job/refusal.h"

namespace fairfeed::queue {

using core::Duration;
using core::Time;
using job::Fault;
using job::JobId;
using job::Refusal;
using job::seconds;
using job::WallTime;

/// A reading of both clocks. Leases and waits use the steady clock, and stored times use the wall clock.
struct Now {
  static Now read() {
    return {std::chrono::floor<Duration>(std::chrono::steady_clock::now()), job::wall_now()};
  }

  Time steady;
  WallTime wall;
};

/// Converts a timer to a deadline for a sleep, at most an hour away, since Time::max() would overflow.
inline std::chrono::steady_clock::time_point wake_time(Time timer) {
  return std::min(timer, Now::read().steady + std::chrono::hours{1});
}

}  // namespace fairfeed::queue
