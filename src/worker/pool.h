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
  std::vector<std::string> arguments;  ///< of this same program, from its name on
  std::size_t size = 1;
  bool output_to_stderr = false;
  int parting_signal = abort_signal;  ///< that each gets if this process dies
  int kill_signal = abort_signal;     ///< that ends one at once
  std::optional<rlimit> open_files;   ///< for the workers, if this process has raised its own limit
};

/// Each worker has its own session, so the terminal's signals reach only this process, and a job that wants
/// a password fails rather than hangs. It starts with the three standard descriptors and no others, and with
/// default signal handling. Each is killed when the pool is destroyed.
class Pool {
 public:
  explicit Pool(PoolOptions options);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  /// Starts a worker if the pool is short of one. One at a time, so that the first jobs need not wait for
  /// all. After a worker has given up with an error, it starts none for a second.
  void grow();
  [[nodiscard]] bool is_short() const { return !stopped_ && workers_.size() < options_.size; }

  /// When `grow` will next have something to do.
  [[nodiscard]] os::Clock::time_point next_growth() const {
    return is_short() ? grow_from_ : os::Clock::time_point::max();
  }

  /// Call on SIGCHLD. It wakes any worker that has been stopped. Returns false if a worker gave up with an
  /// error, which it has printed.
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
  os::Clock::time_point grow_from_;
};

}  // namespace fairfeed::worker
