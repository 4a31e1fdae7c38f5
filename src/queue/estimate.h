// When a waiting job should start: the simulator, run from the queue as it stands.
#pragma once

#include <optional>
#include <string>

#include "queue/service.h"

namespace fairfeed::queue {

struct Estimate {
  std::optional<Duration> wait;
  bool is_lower_bound = false;  ///< the simulation left out jobs that may go first
  std::int64_t jobs_before = 0;
  std::string why_not;  ///< if there is no wait
};

/// `ahead` jobs are before it in its own line. It takes it that no other job comes, and that each runs for
/// its `estimate`, or else the mean of its user's.
Estimate estimate_start(const Service& service, const store::JobRecord& job, const store::Placement& placed,
                        std::int64_t ahead);

}  // namespace fairfeed::queue
