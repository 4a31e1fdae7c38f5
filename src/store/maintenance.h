// What a queue does for itself, in slices that are short enough to keep nobody waiting.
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
  /// Whether that has anything to do now. It does not ask the database.
  [[nodiscard]] bool has_work() const;

  /// Starts moving the queued jobs out of the streams of earlier policies, the first of each line first.
  void begin_regrouping();
  /// Moves a slice of those, and returns whether there are more.
  bool regroup();

  struct Old {
    JobId job{};
    int attempts = 0;
  };
  /// Returns the jobs that ended before that time, among a slice of those with ids over `after`. It only
  /// reads. It moves `after` on, or at the end back to the start.
  std::vector<Old> find_old(WallTime ended_before, JobId& after) const;
  /// Whether old jobs may be deleted just now.
  [[nodiscard]] bool may_delete() const;
  /// Deletes a slice of the jobs and events from before that time, or of the empty streams. It tells of each
  /// job with its number of attempts, and returns whether there may be more.
  bool delete_old(WallTime before, const std::function<void(JobId, int)>& deleted);

 private:
  void forget() noexcept override { old_streams_.clear(); }
  void tell_dependents();
  void fail_some(const std::map<JobId, JobId>& doomed);
  bool delete_old_events(WallTime before);
  bool delete_empty_streams();

  Tables& tables_;
  Lifecycle& lifecycle_;
  Uploads& uploads_;
  const Lookup& lookup_ = tables_.lookup;
  Dependencies& dependencies_ = lifecycle_.dependencies();
  bool marked_go_next_ = false;  // marked jobs and uploads take turns
  std::deque<PageWanted> old_streams_;
  JobId jobs_cleared_to_{};
  StreamId streams_cleared_to_{};
};

}  // namespace fairfeed::store
