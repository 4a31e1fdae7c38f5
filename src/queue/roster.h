// Records in the queue when each worker takes jobs, and what it has. Replays run on that record.
#pragma once

#include <map>

#include "queue/dispatcher.h"
#include "store/machines.h"

namespace fairfeed::queue {

class Roster final : store::Transaction::Participant {
 public:
  using Participant::Participant;

  /// Writes what has changed since the last call. Call it in each turn, before jobs are picked. While the
  /// queue `is_paused`, no worker counts as taking jobs.
  void update(Dispatcher& dispatcher, Now now, bool is_paused);

 private:
  struct Open {
    std::int64_t id = 0;
    store::MachineRecord record;
  };

  void note(const WorkerState& worker, Now now);
  void close(core::MachineId machine, WallTime until);
  void forget() noexcept override;

  std::optional<std::int64_t> last_id_;  // absent until the periods of earlier servers are closed
  std::map<core::MachineId, Open> open_;
  Time next_roll_call_;
  bool is_closed_ = false;
};

}  // namespace fairfeed::queue
