// Turns a queue's record of its workers into the machines of a replay.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "queue/terms.h"
#include "sim/job.h"
#include "store/machines.h"

namespace fairfeed::queue {

/// What one stint of a job asked of the machines. One that never started has no start.
struct Use {
  const Resources* need = nullptr;
  std::optional<WallTime> start;
  Duration length{};
};

/// Returns one machine with the most slots and resources that these jobs used at once, and every kind of job.
store::MachineRecord peak_of(std::span<const Use> uses);

class PastMachines {
 public:
  /// Where the record starts later than the jobs do, as after an upgrade, their peak use stands in for it.
  /// `latest` is the last time at which a job was queued, started or ended.
  PastMachines(std::vector<store::MachineRecord> records, std::span<const Use> uses, WallTime latest,
               WallTime now);

  /// Returns when the history ends, which is now unless no worker is left.
  [[nodiscard]] WallTime end() const { return end_; }
  [[nodiscard]] bool could_run(const Resources& need) const;

  /// Returns the changes, on a clock that starts at `origin`. The machines never run out of the resources
  /// that `unlimited` names.
  [[nodiscard]] std::vector<sim::MachineChange> changes(WallTime origin, const Resources& unlimited) const;

  /// Says in a phrase what the workers had together, at the most.
  [[nodiscard]] std::string described() const;

 private:
  void keep_last_for(const Resources& need, bool is_awaited);

  std::vector<store::MachineRecord> records_;
  WallTime end_;
};

}  // namespace fairfeed::queue
