#include "sim/metrics.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "sim/ledger.h"

namespace fairfeed::sim {
namespace {

using Seconds = std::chrono::duration<double>;

// A job shorter than this counts as this long, so that a short wait for a tiny job is no huge slowdown.
constexpr Duration slowdown_threshold = std::chrono::seconds{10};

class Sums {
 public:
  void add(const Job& job, Duration wait, double slowdown) {
    if (jobs_++ == 0) first_arrival_ = job.arrival;
    finish_ = std::max(finish_, job.arrival + wait + job.runtime);
    waits_ += wait.count();
    slowdowns_ += slowdown;
  }

  void fill(Figures& figures, std::span<Duration> waits) const {
    if (jobs_ == 0) return;
    const auto count = static_cast<double>(jobs_);
    figures.jobs = jobs_;
    figures.finish = finish_;
    if (finish_ > first_arrival_) figures.throughput = count / Seconds{finish_ - first_arrival_}.count();
    figures.mean_wait = Seconds{static_cast<double>(waits_) / count / core::million};
    figures.mean_bounded_slowdown = slowdowns_ / count;

    auto unsorted = waits.begin();
    const auto percentile = [&](std::size_t percent) {
      const auto nth = waits.begin() + static_cast<std::ptrdiff_t>(position_of(percent, jobs_));
      std::nth_element(unsorted, nth, waits.end());
      return *(unsorted = nth);
    };
    figures.median_wait = percentile(50);
    figures.p99_wait = percentile(99);
    figures.max_wait = percentile(100);
  }

 private:
  std::size_t jobs_ = 0;
  Duration first_arrival_{};
  Duration finish_{};
  core::Int128 waits_ = 0;
  double slowdowns_ = 0;
};

}  // namespace

Waits::Waits(const Schedule& schedule) : starts_(schedule.users + 1), waits_(schedule.by_start.size()) {
  for (JobId id = 0; id < schedule.jobs.size(); ++id) {
    if (schedule.runs[id].happened()) ++starts_[schedule.jobs[id].user];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (JobId id = 0; id < schedule.jobs.size(); ++id) {
    if (schedule.runs[id].happened()) waits_[--starts_[schedule.jobs[id].user]] = schedule.wait(id);
  }
}

Metrics measure(const Schedule& schedule) {
  Sums overall;
  std::vector<Sums> by_user(schedule.users);
  for (JobId id = 0; id < schedule.jobs.size(); ++id) {
    if (!schedule.runs[id].happened()) continue;
    const Job& job = schedule.jobs[id];
    const Duration wait = schedule.wait(id);
    const double slowdown =
        std::max(static_cast<double>((wait + job.runtime).count()) /
                     static_cast<double>(std::max(job.runtime, slowdown_threshold).count()),
                 1.0);
    overall.add(job, wait, slowdown);
    by_user[job.user].add(job, wait, slowdown);
  }

  Metrics metrics;
  metrics.users.resize(schedule.users);
  const std::vector<Totals> totals = Ledger{schedule}.totals_until(schedule.end);
  Waits waits{schedule};
  for (UserId user = 0; user < schedule.users; ++user) {
    by_user[user].fill(metrics.users[user], waits.of(user));
    metrics.users[user].service = Seconds{totals[user].service};
    metrics.users[user].entitlement = Seconds{totals[user].entitlement};
  }
  overall.fill(metrics, waits.all());
  metrics.makespan = schedule.end - schedule.begin;
  metrics.utilization = schedule.utilization;
  Fairness index;
  for (const UserFigures& user : metrics.users) index.add(user.service.count(), user.entitlement.count());
  metrics.fairness = index.value();
  return metrics;
}

}  // namespace fairfeed::sim
