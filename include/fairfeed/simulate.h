// Simulates what a policy would do with some tasks, on a virtual clock. Link with fairfeed::scheduler;
// docs/simulating.md defines the figures.
//
//   const Simulation result = simulate(policy, queries, {.runtime = &Query::time, .user = &Query::user});
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <ranges>
#include <stdexcept>
#include <string>
#include <vector>

#include "fairfeed/detail/simulate.h"
#include "fairfeed/policy.h"
#include "fairfeed/simulation.h"

namespace fairfeed {

/// Tells `simulate` about the tasks. Each function may also be a pointer to a member of Task. Times are from
/// zero to a hundred years, and are rounded to the microsecond.
template <class Task>
struct SimulationOptions {
  std::function<std::chrono::duration<double>(const Task&)> runtime;    ///< required
  std::function<std::chrono::duration<double>(const Task&)> arrival{};  ///< if not given, all arrive at zero
  std::function<std::string(const Task&)> user{};  ///< the user in whose figures it counts
  std::function<Terms(const Task&)> terms{};

  std::size_t max_running = 0;  ///< the number of workers; with 0, only the policy limits how many tasks run

  /// The users' weights for computing entitlement and fairness, where the policy gives users no shares. A
  /// user who is not listed has 1. These weights do not affect the order of tasks.
  std::map<std::string, double> shares{};
};

/// Simulates `tasks` under `policy`, with the same code as a Scheduler, and returns the schedule and its
/// figures. At each instant, tasks first end, then arrive in the order given, then start. The same input
/// gives the same result.
///
/// The simulation really takes resources from the policy's shared pools, so do not use a pool that is serving
/// other work. Throws std::invalid_argument for a time or a share that is out of range, and whatever your
/// functions throw.
template <detail::StoredRange Tasks>
Simulation simulate(const Policy<std::ranges::range_value_t<Tasks>>& policy, const Tasks& tasks,
                    const SimulationOptions<std::ranges::range_value_t<Tasks>>& options) {
  if (!options.runtime) throw std::invalid_argument("a simulation needs each task's runtime");
  std::vector<detail::SimulatedTask> erased;
  for (const auto& task : tasks) {
    detail::SimulatedTask& next = erased.emplace_back();
    next.task = std::addressof(task);
    next.runtime = options.runtime(task);
    if (options.arrival) next.arrival = options.arrival(task);
    if (options.user) next.user = options.user(task);
    if (options.terms) next.terms = options.terms(task);
  }
  return detail::simulate(rule_of(policy), erased, options.max_running, options.shares);
}

}  // namespace fairfeed
