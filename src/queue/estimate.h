// Predicts when a waiting job will start, by running the simulator from the queue's current state.
#pragma once

#include <optional>
#include <string>

#include "queue/service.h"

namespace fairfeed::queue {

inline constexpr JobId unstored_job{INT64_MAX};

struct Estimate {
  std::optional<Duration> wait;
  bool is_lower_bound = false;  ///< the simulation left out jobs that may go first
  std::int64_t jobs_before = 0;
  std::string why_not;  ///< the reason, if `wait` is empty
};

/// Estimates the start of `job`, which has `ahead` jobs before it in its own stream. It assumes that no more
/// jobs arrive, and that each job runs as long as ExpectedTimes says. A job that is not stored has the id
/// `unstored_job`, and the stream that it would join, if there is one.
Estimate estimate_start(const Service& service, const store::JobRecord& job, const store::Placement& placed,
                        std::int64_t ahead);

}  // namespace fairfeed::queue
