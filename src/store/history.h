// Reads what a queue's jobs did in a period, so that it can be replayed.
#pragma once

#include <functional>
#include <limits>

#include "store/lookup.h"

namespace fairfeed::store {

/// One stay of a job in the queue, from being queued until the end of the attempt that followed.
struct Stint {
  WallTime queued;
  std::optional<WallTime> started;    ///< It is absent if the job is still queued, or was cancelled first.
  std::optional<core::Duration> ran;  ///< It is absent unless the attempt has ended.
  std::optional<WallTime> cancelled;
};

struct Period {
  WallTime since;
  std::optional<std::size_t> most_attempts;  ///< If this is set, only about so many of the newest are read.
  std::size_t most_waiting = 0;
};

/// Which of the period's bounds were reached.
struct Cuts {
  bool attempts = false;
  bool waiting = false;
};

/// Visits each job that was queued or running in the period. The jobs that have finished come first.
Cuts read_history(Database& database, const Lookup& lookup, const Period& period,
                  const std::function<void(const JobRecord&, std::span<const Stint>)>& visit);

}  // namespace fairfeed::store
