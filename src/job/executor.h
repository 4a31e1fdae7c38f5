// Whatever runs jobs for a worker.
#pragma once

#include <span>
#include <vector>

#include "job/job.h"
#include "os/wait.h"

namespace fairfeed::job {

/// It never waits. Its owner sleeps on it, and then calls `collect`.
class Executor : public os::Waitable {
 public:
  /// How many jobs it can run at once just now.
  [[nodiscard]] virtual std::size_t workers() const = 0;

  /// Starts these attempts, in this order. It may move from them.
  virtual void start(std::span<Launch> launches) = 0;

  /// Asks a job to end. Its outcome is still to come.
  virtual void interrupt(JobId job) = 0;

  /// Returns the outcomes of the attempts that have ended since the last call.
  virtual std::vector<Outcome> collect() = 0;
};

}  // namespace fairfeed::job
