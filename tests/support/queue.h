// A real queue in a scratch folder.
#pragma once

#include <string>
#include <vector>

#include "core/subject.h"
#include "store/queue.h"
#include "store/run/submission.h"
#include "store/run/tally.h"
#include "support/scratch.h"

namespace fairfeed::test {

/// Reads the one key of the streams here.
inline const std::string& user_of(const core::Subject& job) { return job.keys.front(); }

/// `count` jobs that are alike.
struct Jobs {
  std::string user;
  int count = 1;
  std::string command = "true";
  std::string id;
  std::int64_t priority = 0;
  int retries = 0;
  core::Cost cost;
  std::int64_t sort = 0;
};

class Queue {
 public:
  using Mode = store::Submission::Mode;

  /// A connection that does not wait for the disk.
  [[nodiscard]] store::Database connect() const { return store::open_scratch_queue(folder.path()); }

  store::Submitted submit(const std::vector<Jobs>& all, Mode mode = Mode::add) {
    store::Submission submission{database, mode};
    std::int64_t line = 0;
    for (const Jobs& jobs : all) {
      for (int i = 0; i < jobs.count; ++i) {
        submission.add({.placing = {{jobs.user}, jobs.sort, jobs.cost},
                        .id = jobs.id,
                        .user = jobs.user,
                        .command = jobs.command,
                        .priority = jobs.priority,
                        .retries = jobs.retries,
                        .file = "jobs.csv",
                        .line = ++line});
      }
    }
    return submission.commit();
  }

  /// The counts of every user together.
  store::UserTally total() {
    store::UserTally sum;
    for (const store::UserTally& user : store::count_users(database)) {
      sum.jobs += user.jobs;
      sum.done += user.done;
      sum.failed += user.failed;
    }
    return sum;
  }

  Scratch folder;
  store::Database database = connect();
};

}  // namespace fairfeed::test
