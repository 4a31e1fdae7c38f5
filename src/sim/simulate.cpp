// The simulator behind fairfeed/simulate.h.
#include "fairfeed/detail/simulate.h"

#include <algorithm>
#include <stdexcept>
#include <string_view>
#include <unordered_map>

#include "core/limits.h"
#include "core/tree.h"
#include "sim/huge_pages.h"
#include "sim/metrics.h"

namespace fairfeed::detail {
namespace {

core::Duration checked_time(std::chrono::duration<double> time, std::string_view what, std::size_t task) {
  if (time.count() >= 0 && time.count() <= std::chrono::duration<double>{limits::max_estimate}.count()) {
    return std::chrono::round<core::Duration>(time);
  }
  throw std::invalid_argument("the " + std::string{what} + " of task " + std::to_string(task) +
                              " is not from zero to a hundred years");
}

Simulation results_of(const sim::Schedule& schedule, const std::vector<std::string_view>& users) {
  const sim::Metrics metrics = sim::measure(schedule);
  Simulation results{metrics};
  for (sim::UserId user = 0; user < users.size(); ++user) {
    if (metrics.users[user].jobs > 0) results.users.emplace(users[user], metrics.users[user]);
  }
  results.runs.reserve(schedule.by_start.size());
  for (const sim::JobId job : schedule.by_start) {
    results.runs.push_back({schedule.jobs[job].source, schedule.runs[job].start, schedule.finish(job)});
  }
  for (const auto& [job, why] : schedule.skipped) results.skipped.push_back({schedule.jobs[job].source, why});
  return results;
}

}  // namespace

Simulation simulate(const RulePtr& policy, const std::vector<SimulatedTask>& tasks, std::size_t max_running,
                    const std::map<std::string, double>& shares) {
  if (tasks.size() > limits::max_simulated_jobs) {
    throw std::invalid_argument("a simulation takes at most " + std::to_string(limits::max_simulated_jobs) +
                                " tasks");
  }
  const core::Shares shares_by_name{shares, 1};
  std::unordered_map<std::string_view, sim::UserId> ids;
  std::vector<std::string_view> users;
  std::vector<core::Share> user_shares;
  std::vector<sim::Job> jobs;
  sim::reserve_on_huge_pages(jobs, tasks.size());
  for (const SimulatedTask& task : tasks) {
    const auto [user, is_new] = ids.try_emplace(task.user, static_cast<sim::UserId>(users.size()));
    if (is_new) {
      users.emplace_back(task.user);
      user_shares.push_back(shares_by_name.of(task.user));
    }
    jobs.push_back({checked_time(task.arrival, "arrival", jobs.size()),
                    checked_time(task.runtime, "runtime", jobs.size()), user->second,
                    static_cast<std::uint32_t>(jobs.size())});
  }
  sim::sort_by_arrival(jobs);

  const auto task_of = [&](const sim::Job& job) {
    const SimulatedTask& task = tasks[job.source];
    return sim::Task{task.task,
                     task.terms.priority,
                     core::checked_cost(task.terms),
                     {std::chrono::ceil<core::Duration>(task.terms.estimate), {}, task.terms.kind}};
  };
  return results_of(sim::schedule({policy, jobs, task_of, user_shares, max_running}), users);
}

}  // namespace fairfeed::detail
