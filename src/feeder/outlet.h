// Where jobs go: the feeder's view of the workers.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fairfeed/resources.h"
#include "feeder/job.h"

namespace fairfeed::feeder {

/// Lets an outlet choose the next job for one worker, by what that worker has free.
class Picker {
 public:
  struct Pick {
    JobId job{};
    std::shared_ptr<const Resources> need;
  };

  virtual ~Picker() = default;
  virtual std::optional<Pick> peek(const Resources& room) = 0;
  virtual std::optional<Pick> claim(const Resources& room) = 0;

  /// Stored with the last claim, so that another feeder can tell who has the job. It is empty for a job that
  /// would die with this feeder.
  virtual void name_holder(std::string holder) = 0;
};

class Outlet {
 public:
  virtual ~Outlet() = default;

  /// The attempts that have ended since the last call. Each one handed over is reported in the end.
  virtual std::vector<Outcome> collect() = 0;

  /// How many jobs it wants now. A job that is handed over has been chosen, so it asks for few.
  [[nodiscard]] virtual std::size_t room() const = 0;

  /// Claims jobs for particular workers, once in each turn.
  virtual void pick(Picker& /*picker*/) {}

  /// Takes at most `room()` jobs and those that it picked, to be started in this order. It may move from
  /// them.
  virtual void hand_over(std::span<Launch> launches) = 0;
};

}  // namespace fairfeed::feeder
