// A task type for tests, and ways to read an order off a scheduler.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "fairfeed/scheduler.h"

namespace fairfeed {

inline void PrintTo(const Resources& resources, std::ostream* out) { *out << to_string(resources); }

namespace test {

using namespace std::chrono_literals;
using Counts = std::map<std::string, int>;

struct Job {
  std::string user;
  double cpus = 1;
  double gpus = 0;
  std::string team;

  [[nodiscard]] Resources demand() const { return {{"cpus", cpus}, {"gpus", gpus}}; }
};

/// A scheduler on a clock that the test drives.
class Jobs : public Scheduler<Job> {
 public:
  explicit Jobs(const Policy<Job>& policy, bool counts = false)
      : Scheduler(policy, {.clock = [this] { return now; },
                           .on_drop = [this](Job&& job,
                                             Drop why) { (why == Drop::shed ? shed : expired) += job.user; },
                           .counters = counts}) {}

  void add(int count, const Job& job, const Terms& terms = {}) {
    for (int i = 0; i < count; ++i) put(job, terms);
  }

  /// Starts and ends up to `most` tasks, and returns their users.
  std::string take(int most = 1'000'000) {
    std::string users;
    for (; most > 0; --most) {
      const auto lease = next();
      if (!lease) break;
      users += lease->task().user;
    }
    return users;
  }

  /// Starts up to `most` tasks and leaves them in `leases`.
  std::string start(int most = 1'000'000) {
    std::string users;
    for (; most > 0; --most) {
      auto lease = next();
      if (!lease) break;
      users += leases.emplace_back(std::move(*lease)).task().user;
    }
    return users;
  }

  /// Ends the user's oldest running task.
  void end(const std::string& user) {
    leases.erase(std::ranges::find(leases, user, [](const Lease<Job>& lease) { return lease.task().user; }));
  }

  [[nodiscard]] NodeState at(const Path& path) const {
    const std::vector<NodeState> nodes = snapshot();
    const auto found = std::ranges::find(nodes, path, &NodeState::path);
    return found == nodes.end() ? throw std::out_of_range("no such node") : *found;
  }

  Clock::time_point now;
  std::vector<Lease<Job>> leases;
  std::string shed;  ///< the users of those tasks
  std::string expired;
};

/// Of users whose names are one letter.
inline Counts counted(const std::string& users) {
  Counts counts;
  for (const char user : users) ++counts[{user}];
  return counts;
}

template <class Exception = Refused>
auto throws_with(const std::string& message) {
  return testing::ThrowsMessage<Exception>(testing::HasSubstr(message));
}

}  // namespace test
}  // namespace fairfeed
