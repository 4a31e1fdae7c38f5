#include "store/accounting.h"

#include "store/operations.h"
#include "text/display.h"

namespace fairfeed::store {

using std::chrono::days;
using std::chrono::sys_days;

UsageFigures& UsageFigures::operator+=(const UsageFigures& other) {
  jobs += other.jobs;
  waited += other.waited;
  longest_wait = std::max(longest_wait, other.longest_wait);
  ran += other.ran;
  gpus += other.gpus;
  cpus += other.cpus;
  cpu_time += other.cpu_time;
  return *this;
}

namespace {

void visit_attempt(const JobRecord& job, const job::Outcome& attempt, bool is_first_to_start,
                   UsagePeriod period, const VisitUsage& visit) {
  const WallTime start = attempt.started.value();
  const WallTime end = start + std::max(attempt.runtime, core::Duration{1});
  const auto team = std::ranges::find(job.labels, "team", &job::Labels::value_type::first);
  UsageKey key{{}, job.user, team == job.labels.end() ? "" : team->second, job.batch};
  if (key.team.size() > limits::max_name_bytes)
    key.team = text::clipped(key.team, limits::max_name_bytes / 4);
  const double busy =
      job::seconds(attempt.used.value_or(job::Consumption{}).cpu_time) / job::seconds(end - start);
  for (WallTime from = std::max(start, period.from); from < std::min(end, period.until);
       from = key.day + days{1}) {
    key.day = std::chrono::floor<days>(from);
    const double ran = job::seconds(std::min({end, period.until, WallTime{key.day + days{1}}}) - from);
    const bool is_first = from == start && is_first_to_start;
    const double wait = is_first ? std::max(job::seconds(start - job.ready()), 0.0) : 0;
    visit(key, {is_first ? 1 : 0, wait, wait, ran, ran * job.need["gpus"],
                ran * (job.need.contains("cpus") ? job.need["cpus"] : 1), ran * busy});
  }
}

}  // namespace

// An attempt that died with its run has no start, so the job counts with its next one.
void visit_usage(const JobRecord& job, std::span<const AttemptRecord> attempts, UsagePeriod period,
                 const VisitUsage& visit) {
  bool is_first = true;
  for (const AttemptRecord& attempt : attempts) {
    if (attempt.outcome.started)
      visit_attempt(job, attempt.outcome, std::exchange(is_first, false), period, visit);
  }
}

void add_to_daily_usage(Transaction& transaction, std::span<const JobRecord> jobs,
                        const std::map<JobId, std::vector<AttemptRecord>>& attempts) {
  std::map<UsageKey, UsageFigures> sums;
  const VisitUsage add = [&](const UsageKey& key, const UsageFigures& figures) { sums[key] += figures; };
  for (const JobRecord& job : jobs) visit_usage(job, attempts.at(job.id), {}, add);
  for (const auto& [key, sum] : sums) {
    transaction.write(op::add_to_daily_usage)
        .post(key.day.time_since_epoch().count(), key.user, key.team, key.batch, sum.jobs, sum.waited,
              sum.longest_wait, sum.ran, sum.gpus, sum.cpus, sum.cpu_time);
  }
}

std::optional<sys_days> read_daily_usage(Transaction& transaction, sys_days from, const VisitUsage& visit) {
  std::optional<sys_days> day;
  transaction.read("SELECT * FROM daily_usage WHERE day = (SELECT min(day) FROM daily_usage WHERE day >= $1)")
      .with(from.time_since_epoch().count())
      .each([&](const Statement& row) {
        day = sys_days{days{row.integer(0)}};
        visit(
            {*day, std::string{row.text(1)}, std::string{row.text(2)}, std::string{row.text(3)}},
            {row.integer(4), row.real(5), row.real(6), row.real(7), row.real(8), row.real(9), row.real(10)});
      });
  return day;
}

Scan scan_for_usage(Transaction& transaction, JobId after, UsagePeriod period) {
  Scan scan;
  transaction
      .read(R"sql(
    SELECT job, coalesce(max(started_us + runtime_us) >= $2 AND min(started_us) < $3, false)
    FROM attempt WHERE job > $1 GROUP BY job ORDER BY job LIMIT 1000)sql")
      .with(after, period.from, period.until)
      .each([&](const Statement& row) {
        scan.next = row.as<JobId>(0);
        if (row.as<bool>(1)) scan.jobs.push_back(*scan.next);
      });
  return scan;
}

}  // namespace fairfeed::store
