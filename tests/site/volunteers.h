// Hosts of several kinds, each of which can take only some jobs, and cases in which that matters.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "site/hosts.h"
#include "site/scheduler.h"

namespace fairfeed::test {

struct UnsentJob {
  std::int64_t workunit = 0;
  std::int64_t user = 0;
  std::int64_t app = 0;
  std::int64_t batch = 0;
  std::int64_t priority = 0;
  double memory = 0;
};

struct HostKind {
  std::string name;
  double weight = 1;  ///< of its requests
  std::function<bool(const UnsentJob&)> can_take = [](const UnsentJob&) { return true; };
  int hr_class = 0;   ///< if set, it commits a workunit to this class, and takes no other class's
  Computer computer;  ///< what makes BOINC's own scheduler send it just those jobs
};

struct Served {
  [[nodiscard]] double short_percent() const {
    return 100.0 * static_cast<double>(were_short) / static_cast<double>(requests);
  }

  std::int64_t requests = 0;
  std::int64_t were_short = 0;  ///< empty or short, though the database had work for the host
  std::int64_t jobs = 0;
};

/// Takes jobs as BOINC's scheduler does: it lists the array once for a request, from a random slot on, and
/// takes the jobs of the highest score. Given BOINC's own scheduler, it asks that instead. It reads the
/// unsent jobs when it is made, and on `reread`.
class Volunteers {
 public:
  Volunteers(Site& site, std::vector<HostKind> host_kinds, unsigned seed, RealScheduler* real = nullptr);

  void reread();

  /// Has a host of a random kind ask for this many jobs.
  void request(std::size_t jobs);

  /// Starts the counts below again.
  void reset_counts();

  std::vector<HostKind> kinds;
  Served all;
  std::map<std::string, Served> by_kind;
  std::map<std::int64_t, std::int64_t> sent_by_user;

 private:
  std::vector<std::int64_t> take(const HostKind& kind, std::size_t jobs);
  [[nodiscard]] bool may_send(const UnsentJob& job, const HostKind& kind) const;

  Site& site_;
  Slots slots_;
  RealScheduler* real_;
  std::mt19937 random_;
  std::map<std::int64_t, UnsentJob> unsent_;
  std::map<std::int64_t, int> committed_;  // by workunit
};

struct Case {
  std::string name;
  std::function<void(Site&)> submit;
  std::vector<HostKind> hosts;  ///< the common kind first
  std::string config;           ///< what BOINC's own scheduler needs in config.xml
};

/// Returns the cases in which jobs that few hosts or none can take would fill a plain feeder's array. Their
/// users are 1 and 2, who must exist. `jobs` is the size of a large batch.
std::vector<Case> crowding_cases(std::int64_t jobs);

}  // namespace fairfeed::test
