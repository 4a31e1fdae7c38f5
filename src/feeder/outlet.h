// Where jobs go: the feeder's view of the workers.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "feeder/job.h"

namespace fairfeed::feeder {

class Outlet {
 public:
  virtual ~Outlet() = default;

  /// The attempts that have ended since the last call. Each one handed over is reported in the end.
  virtual std::vector<Report> collect() = 0;

  /// How many jobs it wants now. A job that is handed over has been chosen, so it asks for few.
  [[nodiscard]] virtual std::size_t room() const = 0;

  /// Takes at most `room()` jobs, to be started in this order.
  virtual void hand_over(std::span<const Assignment> assignments) = 0;
};

}  // namespace fairfeed::feeder
