// The results of a scheduler's `explain` and `snapshot`.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "fairfeed/resources.h"
#include "fairfeed/settings.h"

namespace fairfeed {

/// Why a task is not running.
struct Reason {
  enum class Kind : std::uint8_t {
    unknown,    ///< there is no such task
    running,    ///< it is running
    next,       ///< nothing blocks it, and it will start next
    behind,     ///< `node` orders another task ahead of it
    paused,     ///< `node` is paused
    rate,       ///< the rate limit of `node` allows no start before `until`
    limit,      ///< a pool of `node` does not have enough free
    set_aside,  ///< a pool of `node` has enough free, but backfill reserves it for another task
  };

  Kind kind = Kind::unknown;
  Path node{};
  std::string text{};  ///< the reason as a sentence, for people
  std::optional<Clock::time_point> until{};
};

template <class Id>
struct Explanation : Reason {
  std::optional<Id> ahead;  ///< the task that it waits for, if `kind` is `behind` or `set_aside`
};

/// The state of one node. The counts and `held` include all the nodes below it.
struct NodeState {
  Path path;
  std::size_t waiting = 0;
  std::size_t running = 0;
  Resources held;
  Resources limit;   ///< the capacity of the node's own Pool
  double share = 1;  ///< its weight among its siblings
  double usage = 0;  ///< under fair_share, its charges / share; under drf, its dominant fraction / share
  bool paused = false;
};

/// What has happened at or below one node.
struct Counters {
  std::size_t waiting = 0;
  std::size_t running = 0;
  std::uint64_t started = 0;
  std::uint64_t refused = 0;  ///< because a queue was full
  std::uint64_t shed = 0;
  std::uint64_t expired = 0;
  double cost = 0;  ///< of the tasks that have started, as charged so far

  // These are of the tasks that have started, from `put` until their start.
  std::chrono::duration<double> total_wait{};
  std::chrono::duration<double> longest_wait{};
  std::chrono::duration<double> recent_wait{};  ///< a moving average of about the last eight
};

}  // namespace fairfeed
