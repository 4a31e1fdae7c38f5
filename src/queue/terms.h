// The names that every part of a queue's service uses, and the time at which it acts.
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

/// Leases and waits go by the steady clock, and what is stored goes by the wall clock.
struct Now {
  static Now read() {
    return {std::chrono::floor<Duration>(std::chrono::steady_clock::now()), job::wall_now()};
  }

  Time steady;
  WallTime wall;
};

/// Converts a timer to the clock of a sleep, which cannot count as far.
inline std::chrono::steady_clock::time_point wake_time(Time timer) {
  return std::min(timer, Now::read().steady + std::chrono::hours{1});
}

}  // namespace fairfeed::queue
