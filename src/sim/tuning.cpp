#include "sim/tuning.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

namespace fairfeed::sim {
namespace {

double as_seconds(std::chrono::duration<double> time) { return time.count(); }

double mean_user_wait(const Metrics& metrics) {
  double sum = 0;
  for (const UserFigures& user : metrics.users) sum += user.mean_wait.count();
  const auto users =
      std::ranges::count_if(metrics.users, [](const UserFigures& user) { return user.jobs > 0; });
  return sum / static_cast<double>(users);
}

constexpr std::array<Goal, 9> all_goals{{
    {"mean_wait", true, [](const Figures& f) { return as_seconds(f.mean_wait); }},
    {"median_wait", true, [](const Figures& f) { return as_seconds(f.median_wait); }},
    {"p99_wait", true, [](const Figures& f) { return as_seconds(f.p99_wait); }},
    {"max_wait", true, [](const Figures& f) { return as_seconds(f.max_wait); }},
    {"finish", true, [](const Figures& f) { return as_seconds(f.finish); }},
    {"mean_bounded_slowdown", false, [](const Figures& f) { return f.mean_bounded_slowdown; }},
    {"makespan", true, nullptr, [](const Metrics& m) { return as_seconds(m.makespan); }},
    {"mean_user_wait", true, nullptr, mean_user_wait},
    {"unfairness", false, nullptr, [](const Metrics& m) { return 1 - m.fairness; }},
}};

}  // namespace

Split split(std::span<const Job> jobs, std::size_t users, double fraction) {
  Split parts;
  if (jobs.empty()) return parts;
  const auto wanted = static_cast<std::size_t>(std::llround(fraction * static_cast<double>(jobs.size())));
  const Duration cut = jobs[std::min(wanted, jobs.size() - 1)].arrival;
  const auto first = std::ranges::lower_bound(jobs, cut, {}, &Job::arrival);
  const auto last = std::ranges::upper_bound(jobs, cut, {}, &Job::arrival);
  parts.earlier.assign(jobs.begin(), first);

  std::vector<std::vector<const Job*>> by_user(users);
  for (auto job = first; job != last; ++job) by_user[job->user].push_back(&*job);
  const auto together = static_cast<std::size_t>(last - first);
  const std::size_t needed = wanted - parts.earlier.size();
  std::vector<bool> goes_earlier(together);
  std::size_t owed = together / 2;
  for (const std::vector<const Job*>& own : by_user) {
    for (const Job* job : own) {
      goes_earlier[static_cast<std::size_t>(job - &*first)] = (owed += needed) >= together;
      owed %= together;
    }
  }
  for (auto job = first; job != last; ++job)
    (goes_earlier[static_cast<std::size_t>(job - first)] ? parts.earlier : parts.later).push_back(*job);
  parts.later.insert(parts.later.end(), last, jobs.end());
  return parts;
}

std::optional<double> Goal::score(const Metrics& metrics, std::optional<UserId> user) const {
  if (of_figures == nullptr) return of_metrics(metrics);
  if (!user) return of_figures(metrics);
  return metrics.users[*user].jobs > 0 ? std::optional{of_figures(metrics.users[*user])} : std::nullopt;
}

std::span<const Goal> goals() { return all_goals; }

}  // namespace fairfeed::sim
