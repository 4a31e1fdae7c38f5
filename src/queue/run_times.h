// How long jobs are expected to run, for forecasts.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "queue/service.h"

namespace fairfeed::queue {

/// Expects of a job what the scheduler does: its own estimate, or else what the policy has learned. If the
/// policy learns nothing, the mean of the user's jobs stands in. The service must have a feeder.
class ExpectedTimes {
 public:
  explicit ExpectedTimes(const Service& service) : service_(service) {}

  /// Returns nothing if the job has no estimate, and none of its user's jobs has ended.
  std::optional<Duration> of(const std::string& user, const core::Subject& subject,
                             const core::Outlook& outlook);

  /// Returns how much longer a running job should take. One that is overdue is given as long again.
  std::optional<Duration> left_of(const store::JobRecord& job, const store::Placement& placed, Duration age);

 private:
  const Service& service_;
  std::map<std::string, std::optional<Duration>> means_;  // by user
};

/// Returns the mean run time of the attempts that have ended, or nothing if none has.
std::optional<Duration> mean_runtime(const store::Tally& tally);

}  // namespace fairfeed::queue
