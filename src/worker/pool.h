// Keeps a number of worker processes alive.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "os/descriptor.h"
#include "worker/guard.h"

namespace fairfeed::worker {

struct PoolOptions {
  std::vector<std::string> arguments;  ///< the argv with which this same program is run
  std::size_t size = 1;
  bool output_to_stderr = false;
  int parting_signal = abort_signal;  ///< sent to each worker if this process dies, or destroys the pool
  int kill_signal = abort_signal;     ///< ends a worker at once
  std::optional<rlimit> open_files;   ///< the workers' limit, if this process has raised its own
};

/// Each worker has its own session, so the terminal's signals reach only this process, and a job that asks
/// for a password fails rather than hangs. A worker starts with only the three standard descriptors, and with
/// default signal handling. Destroying the pool waits for the workers only if that kills them.
class Pool {
 public:
  explicit Pool(PoolOptions options);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  /// Starts one worker if the pool is short, so that the first jobs need not wait for all of them to start.
  /// It starts none for a second after a worker has exited with an error.
  void grow();
  [[nodiscard]] bool is_short() const { return !stopped_ && workers_.size() < options_.size; }

  /// Returns when `grow` will next have something to do.
  [[nodiscard]] os::Clock::time_point next_growth() const {
    return is_short() ? grow_from_ : os::Clock::time_point::max();
  }

  /// Reaps the workers that have exited, and resumes any that were suspended. Call it on SIGCHLD. Returns
  /// false if a worker exited with an error, which that worker has already printed.
  bool reap();

  [[nodiscard]] bool is_empty() const { return workers_.empty(); }

  /// Starts no more workers.
  void stop_growing() { stopped_ = true; }
  /// Sends `signal` to every worker, and starts no more.
  void stop(int signal);

  /// Ends every worker and its job at once, and starts no more.
  void kill();

 private:
  PoolOptions options_;
  std::vector<pid_t> workers_;
  bool stopped_ = false;
  bool is_killed_ = false;
  os::Clock::time_point grow_from_;
};

}  // namespace fairfeed::worker
