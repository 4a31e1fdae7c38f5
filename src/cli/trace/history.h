// Turns the jobs that a queue has run into a trace to simulate.
#pragma once

#include <span>
#include <vector>

#include "cli/trace/flags.h"
#include "os/folder.h"
#include "queue/peak_use.h"
#include "sim/job.h"

namespace fairfeed::cli {

class History {
 public:
  /// Reads the queue that `flags.from_queue` names, without changing it, and sets `flags.trace` to a
  /// temporary trace of its jobs. Flags that were not given are filled in from the queue: its policy, its
  /// shares, and the most jobs that ran at once. Throws text::InputError.
  explicit History(SimulateFlags& flags);

  [[nodiscard]] const queue::PeakUse& peak() const { return peak_; }

  /// Returns the time at which each of `jobs` really started.
  [[nodiscard]] std::vector<core::Duration> starts_of(std::span<const sim::Job> jobs) const;

 private:
  os::Folder scratch_ = os::Folder::temporary();
  queue::PeakUse peak_;
  std::vector<core::Duration> starts_;  // in the order of the trace
};

}  // namespace fairfeed::cli
