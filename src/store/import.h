// Adds the rows of a run's job files to its queue, so that running the same files again adds none twice.
#pragma once

#include <functional>
#include <map>

#include "store/earlier_jobs.h"
#include "store/store.h"

namespace fairfeed::store {

struct Imported {
  std::int64_t added = 0;
  std::int64_t known = 0;     ///< These were in the queue already.
  std::int64_t unlisted = 0;  ///< These are in the queue, and were not in the files.
};

/// An import runs in the store's transaction, which the caller commits only if no row was refused. Its memory
/// use grows only with the number of jobs that come after others.
class Import {
 public:
  struct Row {
    std::string_view file;
    std::int64_t line = 0;
  };
  struct Options {
    /// Places a job by the policy. It throws std::invalid_argument if the policy has no place for the job.
    std::function<Placement(const job::Spec&)> place;
    std::function<void(Row, const std::string& problem)> refuse;
    /// Receives each value in the column `after` or `at` that is no id or time, and so stays a plain label.
    std::function<void(Row, std::string_view column, std::string_view value)> pass_over;
    /// If true, a job that is already in the queue is not added again, but is updated from its row.
    bool resumes = true;
  };

  Import(Store& store, Options options);

  void add(job::Spec job, Row row);
  /// Stores the buffered jobs, and moves the unfinished jobs of earlier runs to the current policy's streams.
  Imported finish();

 private:
  using Graph = std::map<JobId, std::vector<JobId>>;

  std::optional<Placement> place(const job::Spec& job, const std::function<Row()>& row) const;
  bool is_name_free(const JobRecord& job, Row row);
  void store_pending();
  void update_known(std::span<JobRecord> jobs);
  void rewrite(const JobRecord& job);
  void regroup();
  std::int64_t file_of(const job::Spec& job, Row row);
  Row row_of(const JobRecord& job);

  // These are defined in import_after.cpp.
  void link_dependents();
  std::vector<JobId> jobs_awaited_by(const JobRecord& job);
  std::optional<JobId> job_called(const std::string& id);
  bool refuse_a_cycle(const Graph& graph);

  Store& store_;
  Options options_;
  std::int64_t submission_;
  JobId last_earlier_job_;
  std::optional<EarlierJobs> earlier_;
  Imported totals_;
  std::vector<JobRecord> pending_;
  std::vector<std::optional<Placement>> placements_;  // one for each job in pending_
  std::map<std::string, std::size_t> pending_names_;  // each name's index in pending_
  std::vector<JobId> dependents_;  // the jobs that have or had a value in the column `after`
  std::map<std::int64_t, std::string> file_names_;
  std::int64_t file_ = 0;
};

/// Returns the job's value in that column, which is empty if it has none.
std::string_view value_in(const job::Spec& job, std::string_view column);

}  // namespace fairfeed::store
