// Every change of a job's state in a shared queue.
#pragma once

#include <optional>
#include <string>

#include "store/sqlite/shared/lookup.h"
#include "store/sqlite/shared/record.h"
#include "store/sqlite/shared/writer.h"

namespace fairfeed::store {

class Jobs {
 public:
  Jobs(Writer& writer, Placer place) : write_(writer), lookup_(writer.database()), place_(std::move(place)) {}

  /// The time of what follows.
  void set_time(WallTime now) { now_ = now; }
  [[nodiscard]] WallTime now() const { return now_; }

  /// An id that no job has had. Those after it are free too.
  [[nodiscard]] JobId next_id() const;

  /// Stores it, in no state yet; `admit` gives it one.
  void insert(JobRecord& job, const Placed& placed);

  /// Queues it, or holds it for its time or the jobs that it comes after, or fails it if one of those failed.
  /// `placed` saves working that out again.
  void admit(const JobRecord& job, feeder::Tries tries, const Placed* placed = nullptr);

  void hold(JobId job, WallTime until, std::int64_t blockers, feeder::Tries tries);
  void enqueue(const JobRecord& job, feeder::Tries tries, const Placed* placed = nullptr);

  /// Takes a queued or held job out of where it is.
  feeder::Tries take_out(const JobRecord& job);

  /// Stores an attempt, and with a final verdict ends the job.
  void record(const std::string& user, const feeder::Report& report, feeder::Verdict verdict);

  /// Ends a job that is nowhere, without running it.
  void end(const JobRecord& job, feeder::Tries tries, feeder::Verdict verdict, std::string reason);

  // Each is false if the job is in no state for it.

  /// One that is running is only marked, and ends as cancelled when its worker lets go.
  bool cancel(const JobRecord& job, const std::string& reason);
  bool boost(JobRecord job, std::int64_t priority);
  bool retry(const JobRecord& job);

  /// Whether a job has been held, or has ended with others waiting on it, since the last call.
  bool take_stirred() { return std::exchange(stirred_, false); }

 private:
  Writer& write_;
  Lookup lookup_;
  Placer place_;
  WallTime now_;
  bool stirred_ = false;
};

}  // namespace fairfeed::store
