// Every change of a job's state in a shared queue. Each call reads what it needs of all its jobs, and then
// writes.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/shared/dependencies.h"
#include "store/shared/kinds.h"
#include "store/shared/lookup.h"
#include "store/shared/record.h"
#include "store/shared/writer.h"

namespace fairfeed::store {

class Jobs {
 public:
  Jobs(Writer& writer, Placer place) : write_(writer), lookup_(writer.lookup()), place_(std::move(place)) {}

  /// The time of what follows.
  void set_time(WallTime now) { now_ = now; }
  [[nodiscard]] WallTime now() const { return now_; }

  /// Gives them ids and those placings, and stores them, in no state yet.
  void insert(std::span<JobRecord> jobs, std::span<const std::optional<Placed>> placings);

  /// Queues each, or holds it for its time or the jobs that it comes after, or fails it if one of those
  /// failed. `placed` is for those that have just been inserted. One that is of a kind too many for its user
  /// fails too, and such a user is returned.
  std::optional<std::string> admit(std::vector<JobRecord> jobs, bool placed = false);

  void hold(JobId job, StreamId stream, WallTime until, std::int64_t blockers, feeder::Tries tries);

  /// Each goes where the policy in force puts it.
  void enqueue(std::span<JobRecord> jobs);

  /// Takes queued or held jobs out of where they are, and fills in their tries.
  void take_out(std::span<JobRecord> jobs);

  /// Stores an attempt, and with a final verdict ends the job.
  void record(const std::string& user, const feeder::Report& report, feeder::Verdict verdict);

  /// Ends a job that is nowhere, without running it.
  void end(const JobRecord& job, feeder::Verdict verdict, std::string reason);

  // Each does one slice of work, and leaves in `ids` those that it has not come to. It leaves alone the jobs
  // that are in no state for it, and returns the others.

  /// One that is running is only marked, and ends as cancelled when its worker lets go.
  std::vector<JobRecord> cancel(JobIds& ids, const std::string& reason);
  std::vector<JobRecord> boost(JobIds& ids, std::int64_t priority);

  struct Retried {
    std::vector<JobRecord> jobs;
    std::optional<std::string> user_with_too_many_kinds;
  };
  Retried retry(JobIds& ids, bool also_cancelled);

  [[nodiscard]] Kinds& kinds() { return kinds_; }
  [[nodiscard]] Dependencies& dependencies() { return dependencies_; }
  [[nodiscard]] const Dependencies& dependencies() const { return dependencies_; }

  /// Since the last call: the earliest time for which a job has been held, and whether one has ended that
  /// others may come after.
  std::optional<WallTime> take_earliest_hold() { return std::exchange(earliest_hold_, {}); }
  bool take_any_ended() { return std::exchange(any_ended_, false); }

 private:
  struct Slice {
    std::vector<JobRecord> jobs;
    std::map<JobId, State> states;
  };

  Slice take_slice(JobIds& ids, std::initializer_list<State> wanted);
  void place_afresh(std::span<JobRecord> jobs);
  bool wait_for_others(const JobRecord& job, std::map<JobId, State>& others);
  void line_up(const JobRecord& job);

  Writer& write_;
  Lookup lookup_;
  Placer place_;
  Kinds kinds_{write_};
  Dependencies dependencies_{write_};
  WallTime now_;
  std::optional<WallTime> earliest_hold_;
  bool any_ended_ = false;
};

std::vector<JobId> ids_of(std::span<const JobRecord> jobs);

}  // namespace fairfeed::store
