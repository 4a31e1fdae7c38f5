// A real queue in a scratch folder.
#pragma once

#include <string>
#include <vector>

#include "core/subject.h"
#include "store/import.h"
#include "store/queue.h"
#include "store/summary.h"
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

/// A run's store, whose policy gives each user a stream, and takes a job's cost and sort key from its labels.
struct RunStore : store::Store {
  explicit RunStore(store::Database& database) : Store(database, store::Mode::run, place) {
    streams.set_grouping(1);
    lifecycle.set_time(job::wall_now());
  }

  static store::Placement place(const job::Spec& job) {
    const auto number = [&](const char* name) {
      return std::stoll("0" + std::string{store::value_in(job, name)});
    };
    return {{job.user}, number("sort") - 100, core::Cost::from_millionths(number("cost"))};
  }

  /// Throws the first row's problem, if there is one.
  store::Imported submit(const std::vector<Jobs>& all, bool resumes = false) try {
    lifecycle.fold();
    store::Import import{
        *this,
        {place, [](auto, const std::string& problem) { throw std::invalid_argument(problem); }, {}, resumes}};
    std::int64_t line = 0;
    for (const Jobs& jobs : all) {
      job::Spec job{{.user = jobs.user, .command = jobs.command, .retries = jobs.retries}};
      job.name = jobs.id;
      job.priority = jobs.priority;
      job.labels = {{"cost", std::to_string(jobs.cost.millionths())},
                    {"sort", std::to_string(jobs.sort + 100)}};
      for (int i = 0; i < jobs.count; ++i) import.add(job, {"jobs.csv", ++line});
    }
    const store::Imported imported = import.finish();
    transaction.commit();
    return imported;
  } catch (...) {
    transaction.roll_back();
    throw;
  }

  /// Queues again the jobs that an earlier feeder had handed out.
  void return_dead_jobs() {
    std::vector<feeder::Result> ended;
    for (const store::Claim& claim : claims.all()) {
      ended.push_back(feeder::judge({.place = {.job = claim.job}, .tries = claim.tries}, 0,
                                    {claim.job, claim.tries.attempts, job::Ending::interrupted}));
      ended.back().user = lookup.job(claim.job).value().user;
    }
    lifecycle.finish(ended, {});
    transaction.commit();
  }
};

class Queue {
 public:
  /// A connection that does not wait for the disk.
  [[nodiscard]] store::Database connect() const { return store::open_scratch_queue(folder.path()); }

  store::Imported submit(const std::vector<Jobs>& all, bool resumes = false) {
    return RunStore{database}.submit(all, resumes);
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
