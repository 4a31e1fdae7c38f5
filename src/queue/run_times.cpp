#include "queue/run_times.h"

#include "text/numbers.h"

namespace fairfeed::queue {

std::optional<Duration> ExpectedTimes::of(const std::string& user, const core::Subject& subject,
                                          const core::Outlook& outlook) {
  if (outlook.estimate > Duration::zero()) return outlook.estimate;
  const auto [mean, is_new] = means_.try_emplace(user);
  if (const store::Tally tally = is_new ? service_.tallies().of(user) : store::Tally{}; tally.ran > 0)
    mean->second = std::max(tally.service / tally.ran, Duration{1});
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
  if (job.timeout > Duration::zero()) left = std::min(left, job.timeout - age);
  return std::max(left, Duration{1});
}

Duration stated_estimate(const job::Spec& job) try {
  const policy::JobLabels labels = labels_of(job);
  const std::string value = labels.value_of("estimate");
  if (value.empty()) return {};
  const auto time = text::parse_duration(value, labels.mark);
  return time > limits::max_estimate ? Duration{} : std::chrono::round<Duration>(time);
} catch (const std::invalid_argument&) {
  return {};
}

}  // namespace fairfeed::queue
