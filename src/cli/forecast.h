// Estimates when each user's last job will end, if the workers continue to be divided by share.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "fairfeed/settings.h"
#include "store/summary.h"

namespace fairfeed::cli {

/// A user finishes when their usage has risen by their `level`: the cost of their remaining jobs divided by
/// their share. By then, every other user's usage has risen as much, or they have run out of jobs. The
/// forecast is the time that all this work takes, at each user's mean run time so far.
class Forecast {
 public:
  Forecast(std::span<const store::UserTally> users, const FairShareOptions& sharing, double workers);

  /// Returns the time until the last job of the user at that index ends, or nothing if no job has ended yet.
  [[nodiscard]] std::optional<core::Duration> time_left(std::size_t user) const;

 private:
  struct Load {
    double jobs;
    double each;  // the mean run time of a job, in microseconds
    double level;
  };

  std::vector<Load> loads_;
  double workers_;
};

}  // namespace fairfeed::cli
