// The results of `simulate`. docs/simulating.md defines the figures.
#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace fairfeed {

/// Statistics over a set of tasks that ran.
struct Figures {
  std::size_t jobs = 0;
  std::chrono::microseconds finish{};  ///< when the last task ended
  double throughput = 0;               ///< tasks per second, from the first arrival to `finish`
  std::chrono::duration<double> mean_wait{};
  std::chrono::microseconds median_wait{};
  std::chrono::microseconds p99_wait{};
  std::chrono::microseconds max_wait{};
  double mean_bounded_slowdown = 0;
};

struct UserFigures : Figures {
  /// `service` is the work that the user started while both it and another user had tasks waiting.
  /// `entitlement` is the user's fair part of all such work. Both are in seconds of the whole machine.
  std::chrono::duration<double> service{};
  std::chrono::duration<double> entitlement{};
};

struct OverallFigures : Figures {
  std::chrono::microseconds makespan{};  ///< from the first arrival to `finish`
  double utilization = 0;
  double fairness = 1;  ///< Jain's index, from 0 to 1; it is 1 if every user's service equals its entitlement
};

struct Simulation : OverallFigures {
  struct Run {
    std::size_t task = 0;  ///< the task's index in the input
    std::chrono::microseconds start{};
    std::chrono::microseconds finish{};
  };
  struct Skipped {
    std::size_t task = 0;
    std::string why;
  };

  std::map<std::string, UserFigures> users;
  std::vector<Run> runs;         ///< in the order in which they started
  std::vector<Skipped> skipped;  ///< the tasks that the policy refused, or never let start
};

}  // namespace fairfeed
