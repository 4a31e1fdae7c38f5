// How a queue's jobs have fared, over every run on it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "feeder/job.h"
#include "store/database.h"

namespace fairfeed::store {

/// One user's results. A wait is the time from a job's submission to its first start. `finish` is the time
/// from the queue's first submission to the end of the user's last job. Percentiles are by nearest rank.
struct UserTally {
  std::string user;
  std::int64_t jobs = 0;
  std::int64_t done = 0;
  std::int64_t failed = 0;
  core::Duration worker_time{};  ///< of every attempt
  std::optional<core::Duration> median_wait;
  std::optional<core::Duration> p99_wait;
  std::optional<core::Duration> finish;  ///< absent while the user has jobs left

  [[nodiscard]] std::int64_t left() const { return jobs - done - failed; }
};

/// Returns the results of every user, in the order of their first jobs.
std::vector<UserTally> tally_users(Database& database);

/// Returns the same as `tally_users` without the waits, which are slow because they need a sort.
std::vector<UserTally> count_users(Database& database);

/// Visits every stream, and says whether it has a job queued or held.
void for_each_stream(Database& database,
                     const std::function<void(const std::vector<std::string>& keys, bool waiting)>& visit);

/// A job that has failed, and its last attempt. The string views are valid only during the visit.
struct Failure {
  std::string_view id;
  std::string_view user;
  std::string_view command;
  std::string_view file;
  std::int64_t line = 0;
  int attempts = 0;
  job::Ending ending{};
  int code = 0;
  core::Duration timeout{};
  std::string_view reason;  ///< This is set only if it failed without running.
};

/// Visits the first `most` failures, oldest job first.
void for_each_failure(Database& database, std::int64_t most,
                      const std::function<void(const Failure&)>& visit);

}  // namespace fairfeed::store
