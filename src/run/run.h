// `fairfeed run`, which is a queue with a short life: the queue's service and its workers in one process.
#pragma once

#include "os/signals.h"
#include "queue/service.h"
#include "worker/gpus.h"
#include "worker/pool.h"
#include "workload/job_file.h"

namespace fairfeed::run {

/// Returns the options of a run's service.
queue::Options options_for(queue::RunSettings settings);

struct Drained {
  int signal = 0;  ///< The signal that stopped the run early. It is zero if it finished or a worker failed.
  feeder::Counts counts;
};

/// Call `read` for each job file, then `commit`, and then either `drain` or `dry_run`.
class Run {
 public:
  /// The caller must have sole use of the queue. Throws text::InputError if it is a shared queue.
  Run(store::Database& queue, queue::RunSettings settings, std::size_t workers);

  void read(workload::JobFile file);
  /// Stores every job that the queue lacks, or throws text::InputError and stores none.
  store::Imported commit();

  /// Registers `watcher`, which is then called with each change of a job's state.
  void watch(std::function<void(const job::Event&)> watcher) { service_.watch(std::move(watcher)); }
  /// Runs the jobs on a pool of workers, through slots in `folder`. Before each sleep it calls `on_idle`,
  /// which returns when to wake. A signal ends the running jobs and requeues them. Whether it returns or
  /// throws, no worker or job is left running.
  Drained drain(const std::filesystem::path& folder, worker::PoolOptions pool,
                std::vector<worker::Card> watched_gpus, os::Signals& signals,
                const std::function<os::Clock::time_point()>& on_idle);

  /// Returns whether the order of the jobs depends on how long they take.
  [[nodiscard]] bool depends_on_timing() const;
  /// Does a dry run: it visits the jobs in the order in which they would start if all took equally long, and
  /// marks them as done.
  void dry_run(const std::function<void(std::span<const job::Launch>)>& visit);

 private:
  // The invalid values in the column `at` or `after`: the warning for the first, and how many there were.
  struct PassedOver {
    std::string first;
    std::int64_t count = 0;
  };

  void pass_over(store::Import::Row row, std::string_view column, std::string_view value);
  [[nodiscard]] queue::Offer offer(job::Devices in_use = {}) const {
    return {.name = "this run", .has = service_.options().run.value().has, .in_use = std::move(in_use)};
  }

  std::size_t workers_;
  queue::Service service_;
  workload::Problems problems_;
  std::map<std::string, PassedOver> passed_over_;
  std::unique_ptr<store::Import> import_;
};

}  // namespace fairfeed::run
