// The input of a simulation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/overrides.h"
#include "core/tree.h"

namespace fairfeed::sim {

using core::Duration;
using UserId = std::uint32_t;

/// A position in Setup::jobs.
using JobId = std::uint32_t;

struct Job {
  Duration arrival{};
  Duration runtime{};
  UserId user = 0;
  std::uint32_t source = 0;  ///< the caller's own index for the job
};

/// Sorts the jobs by arrival. Jobs that arrive together keep their order.
void sort_by_arrival(std::vector<Job>& jobs);

/// All that the core is told of a job.
struct Task {
  const void* subject = nullptr;  ///< the task that the policy reads, of the type that it was built for
  std::int64_t priority = 0;
  core::Cost cost;
  core::Outlook outlook;
  Duration
      age{};  ///< how long it has waited before its arrival, or if its start is given, has run before that
  /// Where it runs, if its start is given and there are machines. If that is not known, one with room is
  /// taken.
  std::optional<std::size_t> machine{};

  /// A job of a lower `place` counts as older. Jobs of equal places count by their arrivals.
  std::uint32_t place = 0;
  Duration max_runtime{};             ///< it is ended after this long, unless that is zero
  Duration leaves = Duration::max();  ///< when it is cancelled, if it has not started by then

  /// A job that is stopped holds its room for its `grace`, and later goes on from `restart_cost` before its
  /// stop.
  bool is_preemptible = false;
  int stops = 0;
  Duration grace{};
};

struct MachineSpec {
  Resources has;
  std::size_t slots = 0;  ///< how many jobs it runs at once, or 0 for no limit
};

/// From the time `at`, a machine has these resources and slots. One with no slots starts no jobs.
struct MachineChange {
  Duration at{};
  std::size_t machine = 0;
  MachineSpec to;
};

struct Setup {
  core::RulePtr policy;
  std::span<const Job> jobs;                ///< sorted by arrival
  std::function<Task(const Job&)> task_of;  ///< may throw Refused
  /// By UserId; used for entitlement where the policy has no user shares.
  std::span<const core::Share> shares;
  std::size_t max_running = 0;  ///< 0 for no limit

  /// Called now and then with the number of jobs started so far. It may throw.
  std::function<void(std::size_t)> progress{};

  /// Fixed start times by JobId, which override the policy. A job whose entry is negative or missing is
  /// scheduled by the policy.
  std::span<const Duration> given_starts{};
  std::span<const core::Standing> standings{};

  /// If true, a job with no estimate gets its real run time as its estimate.
  bool knows_runtimes = false;

  /// If there are machines, each job runs on one of them, and `takers` says what it needs there.
  std::span<const MachineSpec> machines{};
  core::Takers takers{};

  /// In place of `machines`, these may say how the machines come and go, in the order of time.
  std::span<const MachineChange> machine_changes{};

  /// Before this time, only the jobs that have given starts start.
  Duration horizon{};

  core::PreemptionRules preemption{};

  /// If true, a job's size is at least its part of `max_running`, as it is in a queue.
  bool weighs_slots = false;

  /// If this is set, the simulation stops when that job starts, and only `runs` and `by_start` are filled in.
  std::optional<JobId> last_job{};
  /// It stops likewise, and sets `cut_off`, once core::Tree::agings is over this.
  std::size_t most_agings = SIZE_MAX;
};

}  // namespace fairfeed::sim
