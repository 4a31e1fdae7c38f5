// The results of `simulate`. docs/simulating.md defines the figures.
#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace fairfeed {

/// Of some tasks that ran.
struct Figures {
  std::size_t jobs = 0;
  std::chrono::microseconds finish{};  ///< of the last
  double throughput = 0;               ///< tasks a second, from the first arrival to `finish`
  std::chrono::duration<double> mean_wait{};
  std::chrono::microseconds median_wait{};
  std::chrono::microseconds p99_wait{};
  std::chrono::microseconds max_wait{};
  double mean_bounded_slowdown = 0;
};

struct UserFigures : Figures {
  /// The work that the user started, and was due to start, while it and another user had tasks waiting; in
  /// time of the whole machine.
  std::chrono::duration<double> service{};
  std::chrono::duration<double> entitlement{};
};

struct OverallFigures : Figures {
  std::chrono::microseconds makespan{};  ///< from the first arrival to `finish`
  double utilization = 0;
  double fairness = 1;  ///< 1 if every user's service is its entitlement, and down to 0
};

struct Simulation : OverallFigures {
  struct Run {
    std::size_t task = 0;  ///< its position among those given
    std::chrono::microseconds start{};
    std::chrono::microseconds finish{};
  };
  struct Skipped {
    std::size_t task = 0;
    std::string why;
  };

  std::map<std::string, UserFigures> users;
  std::vector<Run> runs;         ///< in the order in which they started
  std::vector<Skipped> skipped;  ///< those that the policy refused, or never let start
};

}  // namespace fairfeed
