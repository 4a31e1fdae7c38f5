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

  [[nodiscard]] std::size_t jobs() const { return jobs_; }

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

void count_detours(const Schedule& schedule, Metrics& metrics) {
  double work = 0;
  for (const JobId id : schedule.by_start) {
    work += static_cast<double>(schedule.runtime(id).count()) * schedule.runs[id].size;
    if (schedule.detours[id].cut > Duration::zero()) ++metrics.cut;
  }
  metrics.stops = schedule.pauses.size() / 2;
  metrics.lost_work = work > 0 ? schedule.lost_work / work : 0;
}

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

std::vector<core::Int128> work_by_user(const Schedule& schedule) {
  std::vector<core::Int128> work(schedule.users);
  for (const JobId id : schedule.by_start) {
    const Job& job = schedule.jobs[id];
    work[job.user] +=
        core::Int128{std::max(job.runtime, Duration{1}).count()} * std::max<Size>(schedule.runs[id].size, 1);
  }
  return work;
}

std::vector<bool> heavy_users(const Schedule& schedule) {
  const std::vector<core::Int128> work = work_by_user(schedule);
  const core::Int128 all = std::accumulate(work.begin(), work.end(), core::Int128{});
  const auto users = std::ssize(work) - std::ranges::count(work, 0);
  std::vector<bool> heavy(work.size());
  for (UserId user = 0; user < work.size() && users > 0; ++user) heavy[user] = work[user] >= all / users;
  return heavy;
}

Metrics measure(const Schedule& schedule, const std::vector<bool>& heavy) {
  Sums overall;
  Sums of_light;
  Sums of_heavy;
  std::vector<Sums> by_user(schedule.users);
  for (JobId id = 0; id < schedule.jobs.size(); ++id) {
    if (!schedule.runs[id].happened()) continue;
    Job job = schedule.jobs[id];
    job.runtime = schedule.runtime(id);
    const Duration wait = schedule.wait(id);
    const double slowdown =
        std::max(static_cast<double>((wait + job.runtime).count()) /
                     static_cast<double>(std::max(job.runtime, slowdown_threshold).count()),
                 1.0);
    overall.add(job, wait, slowdown);
    by_user[job.user].add(job, wait, slowdown);
    if (!heavy.empty()) (heavy[job.user] ? of_heavy : of_light).add(job, wait, slowdown);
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
  const auto fill_class = [&](ClassFigures& figures, const Sums& sums, bool is_heavy) {
    std::vector<Duration> own;
    own.reserve(sums.jobs());
    for (UserId user = 0; user < heavy.size(); ++user) {
      if (heavy[user] != is_heavy || waits.of(user).empty()) continue;
      own.insert(own.end(), waits.of(user).begin(), waits.of(user).end());
      ++figures.users;
    }
    sums.fill(figures, own);
  };
  fill_class(metrics.light, of_light, false);
  fill_class(metrics.heavy, of_heavy, true);
  overall.fill(metrics, waits.all());
  metrics.makespan = schedule.end - schedule.begin;
  metrics.utilization = schedule.utilization;
  Fairness index;
  for (const UserFigures& user : metrics.users) index.add(user.service.count(), user.entitlement.count());
  metrics.fairness = index.value();
  if (!schedule.detours.empty()) count_detours(schedule, metrics);
  return metrics;
}

}  // namespace fairfeed::sim
