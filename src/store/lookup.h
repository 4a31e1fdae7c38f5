// Questions about a queue's jobs. Each reads a bounded number of rows, in a few round trips.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "feeder/source.h"
#include "store/claims.h"
#include "store/record.h"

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

struct Keyed {
  JobId job{};
  std::string submitter;
};

/// An answer about several jobs leaves out those that do not exist, and keeps the order of the rest.
class Lookup {
 public:
  Lookup(Transaction& transaction, Claims& claims) : transaction_(transaction), claims_(claims) {}

  [[nodiscard]] std::vector<JobRecord> jobs(JobIds ids) const;
  [[nodiscard]] std::optional<JobRecord> job(JobId id) const;

  /// Finds a job by the id that its file gave it.
  [[nodiscard]] std::optional<JobId> job_named(const std::string& name) const;
  /// Reads the first of those jobs, as many as make one slice of work, and leaves the others in `ids`.
  [[nodiscard]] std::vector<JobRecord> take_slice(JobIds& ids) const;

  [[nodiscard]] std::vector<JobId> matching(JobIds ids, const Filter& filter) const;

  /// By user and key, the stored jobs that have the same as one of these.
  [[nodiscard]] std::map<std::pair<std::string, std::string>, Keyed> with_keys_of(
      std::span<const JobRecord> jobs) const;

  [[nodiscard]] std::map<JobId, State> states(JobIds ids) const;
  [[nodiscard]] std::map<JobId, std::vector<AttemptRecord>> attempts(JobIds ids) const;
  [[nodiscard]] const Claim* claim(JobId id) const { return claims_.find(id); }
  [[nodiscard]] std::vector<Claim> all_claims() const { return claims_.all(); }

  /// Empty for a job that is held only as an arrival.
  [[nodiscard]] std::optional<Hold> hold(JobId id) const;

  [[nodiscard]] bool has_held() const;
  /// By user.
  [[nodiscard]] std::map<std::string, Running> running(WallTime now) const;

  /// Those that match among the next `reach` jobs, oldest first. Some may be staged.
  [[nodiscard]] Scan scan(const Filter& filter, JobId after, std::size_t reach) const;

  /// The same going back, newest first.
  [[nodiscard]] Scan scan_back(const Filter& filter, JobId before, std::size_t reach) const;

  /// Those that ended in that state, among the `reach` attempts of earlier jobs, newest first.
  [[nodiscard]] Scan scan_back_ended(State state, JobId before, std::size_t reach) const;

  /// Those whose user, batch, key or the start of whose command has the text, in either case.
  [[nodiscard]] std::vector<JobId> mentioning(JobIds ids, std::string_view part) const;

  /// For each user, the oldest of the first jobs at their priorities.
  [[nodiscard]] std::map<std::string, JobRecord> oldest_waiting(std::span<const std::string> users) const;

  /// How many of those jobs each user has.
  [[nodiscard]] std::map<std::string, std::int64_t> count_by_user(JobIds ids) const;

  /// Of those jobs, and of all that their users have waiting.
  [[nodiscard]] std::optional<std::int64_t> top_priority(JobIds ids) const;

  /// Those of that grouping that have a job waiting; of any user if `user` is empty.
  [[nodiscard]] std::vector<StreamRecord> streams(std::int64_t grouping, const std::string& user,
                                                  std::int64_t limit = INT64_MAX) const;

  /// Returns the first jobs of each of those lines.
  [[nodiscard]] std::vector<std::vector<feeder::Row>> pages(std::span<const feeder::PageWanted> wanted) const;
  /// The names of the resources that any job which is waiting or held needs.
  [[nodiscard]] std::set<std::string> needed_resources() const;

  [[nodiscard]] std::int64_t ahead_in_stream(const JobRecord& job, std::int64_t most) const;

  /// The jobs after this one have at most so many attempts.
  [[nodiscard]] JobId before_latest_attempts(std::size_t count) const;

  /// The jobs after that one that started since then and have ended, oldest first.
  void history(
      WallTime since, JobId after,
      const std::function<void(const JobRecord&, WallTime started, core::Duration ran)>& visit) const;

 private:
  // Visits the row of each that exists, with its index.
  void read_jobs(JobIds ids, const std::function<void(std::size_t, const Statement&)>& visit) const;

  Transaction& transaction_;
  Claims& claims_;
};

}  // namespace fairfeed::store
