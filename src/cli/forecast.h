// When each user's last job should end, if the users go on sharing the workers as their shares say.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "fairfeed/settings.h"
#include "store/summary.h"

namespace fairfeed::cli {

/// A user finishes when usage has risen by their `level`: what their jobs left will be charged, over their
/// share. By then every other user has done the same amount per share, or all that they had. The time for
/// that work, at each user's mean run time so far, is the forecast. So a light user's is short even in a long
/// run.
class Forecast {
 public:
  Forecast(std::span<const store::UserTally> users, const FairShareOptions& sharing, double workers);

  /// Nothing until some job has ended.
  [[nodiscard]] std::optional<core::Duration> time_left(std::size_t user) const;

 private:
  struct Load {
    double jobs;
    double each;  // microseconds
    double level;
  };

  std::vector<Load> loads_;
  double workers_;
};

}  // namespace fairfeed::cli
