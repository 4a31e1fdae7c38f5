#include "worker/watch.h"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "job/job.h"
#include "os/descendants.h"

namespace fairfeed::worker {

Watch::Watch(Allowance enforced)
    : enforced_(enforced), cpu_time_(enforced.cpus > 0 ? reaped_cpu_time() : core::Duration{}) {}

// Samples are spaced so that taking them uses at most a fiftieth of a core, or a two-hundredth with no limit.
bool Watch::look() {
  const os::Clock::time_point now = os::Clock::now();
  if (now < next_) return true;
  const os::Load load = os::load_of_descendants(peak_memory_);
  const os::Clock::duration took = os::Clock::now() - now;
  const bool has_limits = enforced_.cpus > 0 || enforced_.memory > 0;
  next_ = now + (has_limits ? 50 * took : std::max<os::Clock::duration>(200 * took, std::chrono::seconds{1}));
  peak_memory_ = std::max(peak_memory_, load.memory);
  if (enforced_.cpus > 0) pace(load.cpu_time + reaped_cpu_time(), now);
  return enforced_.memory == 0 || static_cast<double>(load.memory) <= enforced_.memory;
}

// A job may save up half a second of its allowance, so that one that only just keeps to it is never paused.
void Watch::pace(core::Duration cpu_time, os::Clock::time_point now) {
  const core::Duration before = std::exchange(cpu_time_, std::max(cpu_time, cpu_time_));
  const std::chrono::duration<double> passed = now - std::exchange(last_, now);
  debt_ = std::max(debt_ + job::seconds(cpu_time_ - before) - enforced_.cpus * passed.count(), 0.0);
  const bool is_over = debt_ > enforced_.cpus / 2;
  if (is_over || is_paused_) os::signal_descendants(is_over ? SIGSTOP : SIGCONT);
  is_paused_ = is_over;
}

core::Duration reaped_cpu_time() {
  rusage used{};
  ::getrusage(RUSAGE_CHILDREN, &used);
  return std::chrono::seconds{used.ru_utime.tv_sec + used.ru_stime.tv_sec} +
         core::Duration{used.ru_utime.tv_usec + used.ru_stime.tv_usec};
}

}  // namespace fairfeed::worker
