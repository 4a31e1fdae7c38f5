// Measures the memory of a job's processes. Without a cgroup it also keeps them to what the job asked for.
#pragma once

#include <cstdint>

#include "core/units.h"
#include "os/descriptor.h"

namespace fairfeed::worker {

/// What a job may use. Zero means no limit.
struct Allowance {
  double cpus = 0;
  double memory = 0;
};

/// It watches all of this process's descendants. It keeps them to their CPUs by pausing them now and then.
class Watch {
 public:
  explicit Watch(Allowance enforced);

  /// Takes a sample if one is due. Call it several times a second. Returns false if the job has too much
  /// memory.
  bool look();
  /// Stops pausing the job, as when it must be able to handle a signal.
  void let_run() { enforced_.cpus = 0; }

  [[nodiscard]] std::int64_t peak_memory() const { return peak_memory_; }

 private:
  void pace(core::Duration cpu_time, os::Clock::time_point now);

  Allowance enforced_;
  os::Clock::time_point last_ = os::Clock::now();
  os::Clock::time_point next_;
  std::int64_t peak_memory_ = 0;
  core::Duration cpu_time_;  // at the last sample, with that of earlier jobs
  double debt_ = 0;          // seconds of CPU time beyond its allowance
  bool is_paused_ = false;
};

/// Returns the CPU time of all the descendants that this process has reaped.
core::Duration reaped_cpu_time();

}  // namespace fairfeed::worker
