#include "queue/run_times.h"

namespace fairfeed::queue {

std::optional<Duration> mean_runtime(const store::Tally& tally) {
  return tally.ran > 0 ? std::optional{std::max(tally.service / tally.ran, Duration{1})} : std::nullopt;
}

std::optional<Duration> ExpectedTimes::of(const std::string& user, const core::Subject& subject,
                                          const core::Outlook& outlook) {
  if (outlook.estimate > Duration::zero()) return outlook.estimate;
  const auto [mean, is_new] = means_.try_emplace(user);
  if (is_new) mean->second = mean_runtime(service_.tallies().of(user));
  if (!mean->second || outlook.kind == 0) return mean->second;
  try {
    return service_.learned_runtime(subject, outlook).value_or(*mean->second);
  } catch (const Refused&) {
    return mean->second;
  }
}

std::optional<Duration> ExpectedTimes::left_of(const store::JobRecord& job, const store::Placement& placed,
                                               Duration age) {
  core::Outlook outlook = placed.outlook;
  if (outlook.estimate == Duration::zero()) outlook.estimate = stated_estimate(job);
  const std::optional<Duration> whole = of(job.user, {placed.keys, placed.sort, &placed.need}, outlook);
  if (!whole) return std::nullopt;
  Duration left = *whole > age ? *whole - age : age;
  const Duration timeout = outlook.timeout > Duration::zero() ? outlook.timeout : job.timeout;
  if (timeout > Duration::zero()) left = std::min(left, timeout - age);
  return std::max(left, Duration{1});
}

}  // namespace fairfeed::queue
