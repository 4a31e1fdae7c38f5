#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "fairfeed/simulate.h"

namespace fairfeed::test {

struct Timed {
  std::string user;
  std::chrono::milliseconds runtime{};
  std::chrono::milliseconds arrival{};
  int cpus = 1;
  std::string team{};
};

inline Simulation simulated(const Policy<Timed>& policy, const std::vector<Timed>& tasks,
                            std::size_t workers = 0, std::map<std::string, double> shares = {}) {
  return simulate(policy, tasks,
                  {.runtime = &Timed::runtime,
                   .arrival = &Timed::arrival,
                   .user = &Timed::user,
                   .terms = [](const Timed& task) { return Terms{.estimate = task.runtime}; },
                   .max_running = workers,
                   .shares = std::move(shares)});
}

/// In milliseconds, by task.
inline std::vector<std::int64_t> starts_of(const Simulation& result) {
  std::vector<std::int64_t> starts(result.runs.size() + result.skipped.size(), -1);
  for (const Simulation::Run& run : result.runs)
    starts.at(run.task) = run.start / std::chrono::milliseconds{1};
  return starts;
}

}  // namespace fairfeed::test
