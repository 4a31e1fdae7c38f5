// Where jobs go: the feeder's view of the workers.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/machines.h"
#include "fairfeed/resources.h"
#include "feeder/job.h"

namespace fairfeed::feeder {

/// Lets an outlet have jobs chosen for particular machines.
class Picker {
 public:
  struct Pick {
    JobId job{};
    core::MachineId machine{};
    std::shared_ptr<const Resources> need;
    core::Duration timeout{};  ///< as in Likeness
  };

  virtual ~Picker() = default;

  /// Returns the machines, which the outlet describes and offers before it calls `peek`.
  virtual core::Machines& machines() = 0;
  [[nodiscard]] virtual bool may_pick() const = 0;

  virtual std::optional<Pick> peek() = 0;

  /// Claims the job that `peek` has just returned. Returns false if a shared pool refuses it after all.
  virtual bool claim() = 0;

  /// Records who holds the job just claimed, so that a later feeder can adopt it. Pass an empty string for a
  /// job that would die with this feeder.
  virtual void name_holder(std::string holder) = 0;
};

class Outlet {
 public:
  virtual ~Outlet() = default;

  /// Returns the outcomes of the attempts that ended since the last call. Every attempt gets one eventually.
  virtual std::vector<Outcome> collect() = 0;

  /// Returns how many jobs the outlet wants now. It should ask for few, as they can no longer be reordered.
  [[nodiscard]] virtual std::size_t room() const = 0;

  /// Claims jobs for particular workers, once in each turn.
  virtual void pick(Picker& /*picker*/) {}

  /// `preempt` tells a job to stop. It is called only for machines of which `free_slots` returns a number;
  /// see core::FreeSlots.
  [[nodiscard]] virtual std::optional<std::size_t> free_slots(core::MachineId /*machine*/) const {
    return std::nullopt;
  }
  virtual void preempt(JobId /*job*/) {}

  /// Takes the jobs to start, in order: at most `room()`, plus those picked. It may move from `launches`.
  virtual void hand_over(std::span<Launch> launches) = 0;
};

}  // namespace fairfeed::feeder
