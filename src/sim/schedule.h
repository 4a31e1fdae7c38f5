// The event loop: jobs go through the core on a virtual clock.
#pragma once

#include <string>
#include <vector>

#include "sim/accounts.h"
#include "sim/job.h"
#include "sim/machine.h"

namespace fairfeed::sim {

struct Schedule {
  struct Run {
    [[nodiscard]] bool happened() const { return start >= Duration::zero(); }

    Duration start{-1};
    Size size = 0;
    AccountId account = root_account;
  };
  struct Skipped {
    JobId job = 0;
    std::string why;
  };

  /// A job was stopped at this time, or if it `resumes`, started again.
  struct Pause {
    Duration time;
    JobId job = 0;
    bool resumes = false;
  };
  /// How much later a job ended for being stopped, and how much of its run time the policy cut off.
  struct Detour {
    Duration delay{};
    Duration cut{};
  };

  [[nodiscard]] Detour detour(JobId job) const { return detours.empty() ? Detour{} : detours[job]; }
  [[nodiscard]] Duration wait(JobId job) const {
    return runs[job].start - jobs[job].arrival + detour(job).delay;
  }
  [[nodiscard]] Duration runtime(JobId job) const { return jobs[job].runtime - detour(job).cut; }
  [[nodiscard]] Duration finish(JobId job) const {
    return runs[job].start + runtime(job) + detour(job).delay;
  }

  /// Prefetches a job's records into the cache. Unless it is inlined, GCC drops the call as having no effect.
  [[gnu::always_inline]] void fetch_ahead(JobId job) const {
    __builtin_prefetch(&jobs[job]);
    __builtin_prefetch(&jobs[job].runtime);
    __builtin_prefetch(&runs[job]);
  }

  std::span<const Job> jobs;
  std::size_t users = 0;
  std::vector<Run> runs;                ///< by JobId
  std::vector<std::uint32_t> machines;  ///< by JobId, if the setup has machines
  std::vector<JobId> by_start;
  std::vector<JobId> by_finish;
  std::vector<Pause> pauses;    ///< in the order of time
  std::vector<Detour> detours;  ///< by JobId, if any job has one
  double lost_work = 0;         ///< what the stops cost, in microseconds times Size
  std::vector<Skipped> skipped;
  std::vector<Account> accounts;

  Duration begin{};  ///< the first arrival of a job that ran
  Duration end{};
  std::optional<Duration> cut_off;  ///< when the simulation was given up as too costly, if it was
  bool has_machine = false;
  double utilization = 0;
};

/// Runs the simulation. At each instant jobs end, then arrive, then start. The result refers to `setup.jobs`.
/// Throws std::invalid_argument if the clock would pass limits::max_simulated_time.
Schedule schedule(const Setup& setup);

}  // namespace fairfeed::sim
