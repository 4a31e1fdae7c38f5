// What the queues are compared with. Each queues `jobs` untimed, and returns the rate at which it empties
// them.
#pragma once

#include <cstdint>
#include <string>

namespace fairfeed::bench {

/// One process, no fairness, no workers: claim the oldest 1,024 and commit, complete them and commit.
double sqlite_loop_rate(std::int64_t jobs);

/// The usual queue in PostgreSQL, with no fairness. Each client claims the oldest `batch` rows FOR UPDATE
/// SKIP LOCKED and commits, and then completes them and commits.
struct SkipLocked {
  std::size_t clients = 1;
  std::int64_t batch = 1;
};
double skip_locked_rate(const std::string& url, std::int64_t jobs, SkipLocked how);

struct Rates {
  double in = 0;
  double out = 0;
};

/// beanstalkd with its log synced at every write (-f 0), and one client that puts, and then reserves and
/// deletes.
Rates beanstalkd_rates(std::int64_t jobs);

}  // namespace fairfeed::bench
