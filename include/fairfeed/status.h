// What a scheduler can tell about itself.
#pragma once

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
    next,       ///< nothing holds it: the next pick is this one
    behind,     ///< `node` orders another task ahead of it
    paused,     ///< `node` is paused
    rate,       ///< `node` has no token before `until`
    limit,      ///< a pool of `node` lacks room
    set_aside,  ///< a pool of `node` has room, but backfill keeps it for another task
  };

  Kind kind = Kind::unknown;
  Path node{};
  std::string text{};  ///< the same, in a sentence
  std::optional<Clock::time_point> until{};
};

template <class Id>
struct Explanation : Reason {
  std::optional<Id> ahead;  ///< the other task, for `behind` and `set_aside`
};

/// One node, with all that is below it counted in.
struct NodeState {
  Path path;
  std::size_t waiting = 0;
  std::size_t running = 0;
  Resources held;
  Resources limit;   ///< the size of its own Pool
  double share = 1;  ///< in its parent's order
  double usage = 0;  ///< under fair_share, its cost over its share; under drf, its dominant share over it
  bool paused = false;
};

}  // namespace fairfeed
