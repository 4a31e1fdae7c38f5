// What a shared queue does for itself, in slices short enough to keep nobody waiting.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "store/lines.h"
#include "store/shared/jobs.h"

namespace fairfeed::store {

/// Those that return a truth value say whether there is more to do.
class Chores {
 public:
  Chores(Writer& writer, Jobs& jobs) : write_(writer), jobs_(jobs), lookup_(writer.lookup()) {}

  /// Tells the jobs that come after one that has ended.
  bool tell_dependents();

  /// Queues the held jobs whose time has come. Returns when the next one's does.
  std::optional<WallTime> release_due();

  /// Moves waiting jobs from the streams of earlier policies, the first of each line first.
  void begin_regrouping();
  bool regroup();

  struct Old {
    JobId job{};
    int attempts = 0;
  };

  /// Those that ended before then, among a slice of the jobs after that one. It only reads, and moves `after`
  /// on, or at the end back to the start.
  std::vector<Old> find_old(WallTime ended_before, JobId& after) const;

  /// Deletes the jobs that ended before then, and tells of each with its number of attempts.
  bool forget(WallTime ended_before, const std::function<void(JobId, int)>& forgotten);

 private:
  void fail_some(const std::map<JobId, JobId>& doomed);
  void requeue(std::vector<JobRecord> jobs);
  bool forget_streams();

  Writer& write_;
  Jobs& jobs_;
  Lookup lookup_;
  std::deque<PageWanted> old_streams_;
  bool has_told_ = false;  // any dependents, since the last time that there were none to tell
  JobId forgotten_to_{};
  StreamId streams_cleared_to_{};
};

}  // namespace fairfeed::store
