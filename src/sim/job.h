// What a simulation takes in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/overrides.h"
#include "core/rule.h"
#include "core/units.h"

namespace fairfeed::sim {

using core::Duration;
using UserId = std::uint32_t;

/// A position in Setup::jobs.
using JobId = std::uint32_t;

struct Job {
  Duration arrival{};
  Duration runtime{};
  UserId user = 0;
  std::uint32_t source = 0;  ///< the caller's own number for it
};

/// Keeps the order of those that arrive together.
void sort_by_arrival(std::vector<Job>& jobs);

/// All that the core is told of a job.
struct Task {
  const void* subject = nullptr;  ///< of the type that the policy was built for
  std::int64_t priority = 0;
  core::Cost cost;
  Duration estimate{};
};

struct Setup {
  core::RulePtr policy;
  std::span<const Job> jobs;                ///< by arrival
  std::function<Task(const Job&)> task_of;  ///< may throw Refused
  std::span<const core::Share> shares;      ///< by UserId; they count where the policy gives users none
  std::size_t max_running = 0;              ///< 0 for no limit

  /// Told now and then how many jobs have started. It may throw.
  std::function<void(std::size_t)> progress{};

  /// By JobId, if any: when the job does start, whatever the policy says; negative for those that are up to
  /// it.
  std::span<const Duration> given_starts{};
  std::span<const core::Standing> standings{};

  /// A job with no estimate is given its run time for one.
  bool knows_runtimes = false;
};

}  // namespace fairfeed::sim
