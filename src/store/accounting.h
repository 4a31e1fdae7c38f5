// What jobs have used, for the usage report.
//
// It is worked out from the attempts for as long as the queue keeps them, so recording it costs nothing. When
// a job is deleted, its part is added to the table `daily_usage`, which is kept for ever.
#pragma once

#include <functional>
#include <map>

#include "store/lookup.h"

namespace fairfeed::store {

struct UsageKey {
  auto operator<=>(const UsageKey&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm

  std::chrono::sys_days day;  ///< In UTC.
  std::string user;
  std::string team;  ///< The job's label of that name.
  std::string batch;
};

/// All times are in seconds. A job counts, with its wait, on the day on which it first starts.
struct UsageFigures {
  UsageFigures& operator+=(const UsageFigures& other);

  std::int64_t jobs = 0;
  double waited = 0;
  double longest_wait = 0;
  double ran = 0;
  double gpus = 0;      ///< Run time multiplied by the GPUs that the job asked for.
  double cpus = 0;      ///< Likewise for CPUs, of which a job that asks for none counts as having one.
  double cpu_time = 0;  ///< What its processes really used.
};

struct UsagePeriod {
  WallTime from;
  WallTime until = WallTime::max();
};

using VisitUsage = std::function<void(const UsageKey&, const UsageFigures&)>;

/// Visits the parts of a job's attempts that lie in the period, one day at a time. The attempts are in order.
void visit_usage(const JobRecord& job, std::span<const AttemptRecord> attempts, UsagePeriod period,
                 const VisitUsage& visit);

/// Call this before jobs are deleted.
void add_to_daily_usage(Transaction& transaction, std::span<const JobRecord> jobs,
                        const std::map<JobId, std::vector<AttemptRecord>>& attempts);

/// Visits what deleted jobs used on the first such day from `from` on, and returns that day if there is one.
std::optional<std::chrono::sys_days> read_daily_usage(Transaction& transaction, std::chrono::sys_days from,
                                                      const VisitUsage& visit);

/// Returns the jobs that ran in the period, among a slice of those with ids over `after`.
Scan scan_for_usage(Transaction& transaction, JobId after, UsagePeriod period);

}  // namespace fairfeed::store
