// A queue's background work, cut into slices that are short enough not to delay requests.
#pragma once

#include <deque>
#include <functional>

#include "store/lifecycle.h"
#include "store/uploads.h"

namespace fairfeed::store {

class Maintenance final : Transaction::Participant {
 public:
  Maintenance(Tables& tables, Lifecycle& lifecycle, Uploads& uploads)
      : Participant(tables.transaction), tables_(tables), lifecycle_(lifecycle), uploads_(uploads) {}

  /// Does a slice of each task that moves jobs: uploads, dependencies, held jobs and regrouping.
  void work();
  /// Returns whether `work` has anything to do now. It does not query the database.
  [[nodiscard]] bool has_work() const;

  /// Starts moving the queued jobs out of the streams of earlier policies, from the front of each stream.
  void begin_regrouping();
  /// Likewise starts moving one user's queued jobs, none of which starts until it has been moved.
  void regroup_jobs_of(const std::string& user);
  /// Moves a slice of those jobs to their new streams, and returns whether there are more.
  bool regroup();

  struct Old {
    JobId job{};
    int attempts = 0;
  };
  /// Returns the jobs that ended before `ended_before`, among a slice of those with ids over `after`. It
  /// writes nothing. It advances `after`, or resets it to zero when there are no more jobs.
  std::vector<Old> find_old(WallTime ended_before, JobId& after) const;
  /// Returns whether it is safe to call `delete_old` now.
  [[nodiscard]] bool may_delete() const;
  /// Deletes a slice of the jobs and events that are older than `before`, or of the empty streams. It calls
  /// `deleted` with each job and its number of attempts, and returns whether there may be more. What the jobs
  /// used is added to the daily usage.
  using Deleted = std::function<void(JobId, int)>;
  bool delete_old(WallTime before, const Deleted& deleted);
  /// Likewise deletes those of the jobs that have ended, unless another job has yet to learn how. Returns the
  /// ones that it deleted, in order.
  std::vector<JobId> delete_ended(JobIds ids, const Deleted& deleted);

 private:
  void forget() noexcept override { old_streams_.clear(); }
  void tell_dependents();
  void revive_some();
  void unblock(JobId job, std::int64_t count);
  void fail_some(const std::map<JobId, JobId>& doomed);
  std::vector<JobId> delete_jobs(std::span<const Old> ended, const Deleted& deleted);
  bool delete_old_events(WallTime before);
  bool delete_empty_streams();

  Tables& tables_;
  Lifecycle& lifecycle_;
  Uploads& uploads_;
  const Lookup& lookup_ = tables_.lookup;
  Dependencies& dependencies_ = lifecycle_.dependencies();
  Barriers& barriers_ = lifecycle_.barriers();
  Casualties& casualties_ = lifecycle_.casualties();
  bool marked_go_next_ = false;  // marked jobs and uploads take turns
  std::deque<PageWanted> old_streams_;
  JobId jobs_cleared_to_{};
  StreamId streams_cleared_to_{};
};

}  // namespace fairfeed::store
