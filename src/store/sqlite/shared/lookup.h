// Questions about a shared queue's jobs. Each reads a bounded number of rows, or one for each user.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "store/sqlite/shared/record.h"
#include "store/sqlite/shared/writer.h"

namespace fairfeed::store {

/// An empty member matches any job.
struct Filter {
  std::string user;
  std::string batch;
  std::string visible_to;  ///< the job's user or its submitter
};

struct Scan {
  std::vector<JobId> jobs;
  std::optional<JobId> next;  ///< to go on after, unless it reached the end
};

struct Hold {
  WallTime until;
  std::int64_t blockers = 0;
  feeder::Tries tries;
};

struct Claim {
  JobId job{};
  feeder::Tries tries;
  std::string holder;
  std::optional<WallTime> since;
  bool cancelled = false;
};

struct UserTotals : Tally {
  std::string user;
};

struct Running {
  std::int64_t jobs = 0;
  core::Duration so_far{};
};

struct StreamRecord {
  StreamId id{};
  std::string user;
  std::vector<std::string> keys;
  Resources need;
};

class Lookup {
 public:
  explicit Lookup(Database& database) : database_(database) {}

  [[nodiscard]] std::optional<JobRecord> job(JobId id) const;
  [[nodiscard]] std::optional<JobId> job_with_key(const std::string& user, const std::string& key) const;
  [[nodiscard]] bool matches(JobId id, const Filter& filter) const;

  /// Of a job that exists.
  [[nodiscard]] State state(JobId id) const;
  [[nodiscard]] std::vector<AttemptRecord> attempts(JobId id) const;
  [[nodiscard]] std::optional<Hold> hold(JobId id) const;
  [[nodiscard]] std::optional<Claim> claim(JobId id) const;
  [[nodiscard]] std::vector<Claim> claims() const;

  /// By user.
  [[nodiscard]] std::map<std::string, Running> running(WallTime now) const;

  /// Those that match among the next `reach` jobs, oldest first. Some may be staged.
  [[nodiscard]] Scan scan(const Filter& filter, JobId after, std::size_t reach) const;

  [[nodiscard]] Tally tally(const std::string& user) const;

  /// With the number of users in `staged`.
  [[nodiscard]] Tally total() const;

  /// Those with most jobs unfinished first.
  [[nodiscard]] std::vector<UserTotals> users(std::int64_t limit, std::int64_t offset) const;

  /// When the longest-waiting of the first jobs at the user's priorities became ready.
  [[nodiscard]] std::optional<WallTime> waiting_since(const std::string& user) const;
  [[nodiscard]] std::optional<std::int64_t> top_priority(const std::string& user) const;

  /// Those of that grouping that have a job waiting; of any user if `user` is empty.
  [[nodiscard]] std::vector<StreamRecord> streams(std::int64_t grouping, const std::string& user,
                                                  std::int64_t limit) const;

  /// Those with a job waiting; with `staged`, also those made since the last of those.
  [[nodiscard]] std::int64_t count_streams(const std::string& user, bool staged) const;
  [[nodiscard]] std::int64_t ahead_in_line(const JobRecord& job, std::int64_t most) const;

  /// The jobs that started since then and have ended, oldest first.
  void history(
      WallTime since,
      const std::function<void(const JobRecord&, WallTime started, core::Duration ran)>& visit) const;

 private:
  Database& database_;
};

}  // namespace fairfeed::store
