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

/// It works within the store's transaction, which the caller commits only if no row was refused. Its memory
/// grows only with the number of jobs that come after others.
class Import {
 public:
  struct Row {
    std::string_view file;
    std::int64_t line = 0;
  };
  struct Options {
    /// Throws std::invalid_argument for a job that the policy has no place for.
    std::function<Placement(const job::Spec&)> place;
    std::function<void(Row, const std::string& problem)> refuse;
    /// Told of a value in the column `after` or `at` that is no id or time, and so is only a label.
    std::function<void(Row, std::string_view column, std::string_view value)> pass_over;
    /// With this, a job that is in the queue already is not added, but takes its row's settings.
    bool resumes = true;
  };

  Import(Store& store, Options options);

  void add(job::Spec job, Row row);
  /// Stores the rest, and moves the unfinished jobs of earlier runs to where the policy in force puts them.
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

  // import_after.cpp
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
  std::vector<std::optional<Placement>> placements_;  // of those
  std::map<std::string, std::size_t> pending_names_;  // with their indexes
  std::vector<JobId> dependents_;  // the jobs that have or had a value in the column `after`
  std::map<std::int64_t, std::string> file_names_;
  std::int64_t file_ = 0;
};

/// Returns the job's value in that column, which is empty if it has none.
std::string_view value_in(const job::Spec& job, std::string_view column);

}  // namespace fairfeed::store
