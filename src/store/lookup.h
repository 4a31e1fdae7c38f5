// Read-only queries about a queue's jobs. Each reads a bounded number of rows, in a few round trips.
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
#include "store/watch.h"

namespace fairfeed::store {

class DeferredWrites;

/// An empty member matches any job.
struct Filter {
  std::string user;
  std::string batch;
  std::string visible_to;  ///< This matches either the job's user or its submitter.
};

struct Scan {
  std::vector<JobId> jobs;
  std::optional<JobId> next;  ///< The id to continue from. It is absent if the scan reached the end.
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

/// A query for several jobs leaves out those that do not exist, and keeps the order of the rest.
class Lookup {
 public:
  /// Only the queue's writer has `deferred`.
  Lookup(Transaction& transaction, Claims& claims, DeferredWrites* deferred = nullptr)
      : transaction_(transaction), claims_(claims), deferred_(deferred) {}

  [[nodiscard]] std::vector<JobRecord> jobs(JobIds ids) const;
  [[nodiscard]] std::optional<JobRecord> job(JobId id) const;

  /// Finds a job by the id that its file gave it.
  [[nodiscard]] std::optional<JobId> job_named(const std::string& name) const;
  /// Reads jobs from the front of `ids` until they make one slice of work, and leaves the rest in `ids`.
  [[nodiscard]] std::vector<JobRecord> take_slice(JobIds& ids) const;

  [[nodiscard]] std::vector<JobId> matching(JobIds ids, const Filter& filter) const;

  /// Returns the stored jobs that have the same user and key as one of `jobs`, indexed by user and key.
  [[nodiscard]] std::map<std::pair<std::string, std::string>, Keyed> with_keys_of(
      std::span<const JobRecord> jobs) const;

  /// A barrier has a state too: it is held until it is done or has failed.
  [[nodiscard]] std::map<JobId, State> states(JobIds ids) const;
  [[nodiscard]] std::map<JobId, std::vector<AttemptRecord>> attempts(JobIds ids) const;
  [[nodiscard]] const Claim* claim(JobId id) const { return claims_.find(id); }
  [[nodiscard]] std::vector<Claim> all_claims() const { return claims_.all(); }

  /// Returns the job's row in `held`. An arrival that has not been admitted counts as held, but has no row.
  [[nodiscard]] std::optional<Hold> hold(JobId id) const;

  /// Returns the job that holds this one's sequence, or else the oldest job of that.
  [[nodiscard]] std::optional<JobId> first_in_sequence(const job::Spec& job) const;
  /// Returns the id of the newest job, or zero if there is none.
  [[nodiscard]] JobId newest_job() const;

  [[nodiscard]] bool has_held() const;
  [[nodiscard]] std::vector<JobId> first_held(std::int64_t most) const;
  /// Returns each user's number of running jobs, and their total run time so far.
  [[nodiscard]] std::map<std::string, Running> running(const Watch& watch) const;

  /// Returns the matches among the next `reach` jobs after `after`, oldest first. Some may be staged.
  [[nodiscard]] Scan scan(const Filter& filter, JobId after, std::size_t reach) const;

  /// Returns the matches among the `reach` jobs before `before`, newest first.
  [[nodiscard]] Scan scan_back(const Filter& filter, JobId before, std::size_t reach) const;

  /// Returns the jobs before `before` that ended in `state`, newest first. It reads at most `reach` attempts.
  [[nodiscard]] Scan scan_back_ended(State state, JobId before, std::size_t reach) const;

  /// Returns the jobs of the last `reach` failures, the latest first. Some may since have been retried.
  [[nodiscard]] std::vector<JobId> latest_failures(std::size_t reach) const;

  /// Returns the jobs whose user, batch, key or start of command contains `part`, ignoring case.
  [[nodiscard]] std::vector<JobId> mentioning(JobIds ids, std::string_view part) const;

  /// Returns each user's oldest queued job, judging only by the first job of each stream and priority.
  [[nodiscard]] std::map<std::string, JobRecord> oldest_waiting(std::span<const std::string> users) const;

  /// Returns how many of these jobs each user has.
  [[nodiscard]] std::map<std::string, std::int64_t> count_by_user(JobIds ids) const;

  /// Returns the highest priority among these jobs and all the queued jobs of their users.
  [[nodiscard]] std::optional<std::int64_t> top_priority(JobIds ids) const;

  /// Returns the streams of `grouping` that have a queued job. An empty `user` matches every user.
  [[nodiscard]] std::vector<StreamRecord> streams(std::int64_t grouping, const std::string& user,
                                                  std::int64_t limit = INT64_MAX) const;

  /// Returns the queued jobs of each wanted page.
  [[nodiscard]] std::vector<std::vector<feeder::Row>> pages(std::span<const feeder::PageWanted> wanted) const;
  /// Returns the names of the resources that any queued or held job needs.
  [[nodiscard]] std::set<std::string> needed_resources() const;

  /// These count queued jobs, but no more than `most`.
  [[nodiscard]] std::int64_t ahead_in_stream(const JobRecord& job, std::int64_t most) const;
  [[nodiscard]] std::int64_t count_in_stream(StreamId stream, std::int64_t most) const;

 private:
  // Visits the row of each job that exists, with the job's index in `ids`.
  void read_jobs(JobIds ids, const std::function<void(std::size_t, const Statement&)>& visit) const;

  Transaction& transaction_;
  Claims& claims_;
  DeferredWrites* deferred_;
};

}  // namespace fairfeed::store
