// The interface that runs jobs for a worker.
#pragma once

#include <span>
#include <vector>

#include "job/job.h"
#include "os/wait.h"

namespace fairfeed::job {

/// No call blocks. The owner sleeps on the executor as a Waitable, and then calls `collect`.
class Executor : public os::Waitable {
 public:
  /// Returns how many jobs the executor can currently run at once.
  [[nodiscard]] virtual std::size_t workers() const = 0;

  /// Starts these attempts in order. It may move from `launches`.
  virtual void start(std::span<Launch> launches) = 0;

  /// Asks a job to stop. A later `collect` still returns its outcome.
  virtual void interrupt(JobId job, Stop how) = 0;

  /// Returns the outcomes of the attempts that have ended since the last call.
  virtual std::vector<Outcome> collect() = 0;
};

}  // namespace fairfeed::job
