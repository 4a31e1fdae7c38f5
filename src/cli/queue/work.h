// What `serve` and `work` share: what this machine has, and its pool of worker processes.
#pragma once

#include <filesystem>

#include "cli/queue/session.h"
#include "os/signals.h"
#include "worker/pool.h"

namespace fairfeed::cli {

/// The variable by which a server gives its own `work` the URL, which its jobs are not to see.
inline constexpr const char* queue_of_server = "FAIRFEED_QUEUE_OF_SERVER";

/// The members `has`, `takes` and `worker` of a request for jobs. Throws text::InputError.
Json offer_of(const QueueFlags& flags);

worker::PoolOptions pool_for(const QueueFlags& flags, const std::filesystem::path& board, std::int64_t least);

/// The first signal asks for a drain. The second ends the jobs, with their grace.
class Stopping {
 public:
  explicit Stopping(bool quietly = false) : quietly_(quietly) {}

  /// False if a worker has given up with an error.
  bool heed(os::Signals& signals, worker::Pool& pool);

  [[nodiscard]] bool is_asked() const { return asked_; }
  [[nodiscard]] bool is_overdue() const { return os::Clock::now() >= kill_at_; }
  [[nodiscard]] os::Clock::time_point deadline() const { return kill_at_; }

 private:
  bool quietly_;
  bool asked_ = false;
  os::Clock::time_point kill_at_ = os::Clock::time_point::max();
};

/// relay.cpp. Leases jobs over HTTP or through the database, and passes them to the pool through slots of its
/// own.
int work_on_leases(const QueueFlags& flags, os::Signals& signals);

}  // namespace fairfeed::cli
