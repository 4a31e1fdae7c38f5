// The states of a job, and every change between them.
//
//   absent, staged or arriving --> held <--> queued <--> running --> done, failed or cancelled
//
// A job that is held or queued can also be cancelled, or fail with a job that it comes after. One that has
// failed or was cancelled can be retried. Each call reads what it needs of all its jobs, and then writes.
#pragma once

#include "store/deferred_writes.h"
#include "store/dependencies.h"
#include "store/kinds.h"
#include "store/tables.h"

namespace fairfeed::store {

class Lifecycle final : Transaction::Participant {
 public:
  Lifecycle(Tables& tables, Placer place)
      : Participant(tables.transaction), tables_(tables), place_(std::move(place)) {}

  /// Sets the time of the changes that follow.
  void set_time(WallTime now) { now_ = now; }
  [[nodiscard]] WallTime now() const { return now_; }

  /// Stores jobs that have been assigned their streams, and gives an id to each that has none. They are still
  /// absent, until `admit` or `stage`.
  void insert(std::span<JobRecord> jobs);
  /// Fills in `was` and `tries` for jobs that are held, queued or arriving.
  void locate(std::span<JobRecord> jobs) const;

  enum class Streams : std::uint8_t { assigned, to_assign };
  /// Moves each job from where it `was` to its line. It holds one instead for its time or for the jobs that
  /// it comes after, and fails it if one of those has failed. It also fails a job that is of one kind too
  /// many for its user, and returns such a user.
  std::optional<std::string> admit(std::span<JobRecord> jobs, Streams streams = Streams::to_assign);
  /// Moves each job from where it `was` to the line that the policy in force gives it.
  void enqueue(std::span<JobRecord> jobs);
  /// Moves new jobs into an upload, or out of one that was discarded.
  void stage(std::span<const JobRecord> jobs);
  void discard(std::span<const JobRecord> jobs);
  /// Ends each job without running it. `reason_for` says why.
  void end(std::span<const JobRecord> jobs, State state,
           const std::function<std::string(const JobRecord&)>& reason_for);

  /// Moves queued jobs to their workers. `holders` has an entry for each, or is empty.
  void start(std::span<const feeder::Row> claims, std::span<const std::string> holders);
  /// Records attempts that have ended. A job that failed waits for `backoff` first, which doubles each time.
  void finish(std::span<const feeder::Result> results, core::Duration backoff);
  /// Queues a slice of the held jobs whose time has come.
  void release_due();
  /// The time at which to call that next.
  [[nodiscard]] std::optional<WallTime> next_release() const { return next_release_; }
  /// Call this when some held job may have lost its last blocker.
  void release_soon() { next_release_ = WallTime{}; }

  // Each of these does one slice of work, and leaves in `ids` the jobs that it has not come to. It passes
  // over a job whose state does not allow the change, and returns the others.

  /// A running job is only marked, and ends as cancelled when its worker lets go of it.
  std::vector<JobRecord> cancel(JobIds& ids, const std::string& reason);
  std::vector<JobRecord> boost(JobIds& ids, std::int64_t priority);
  struct Retried {
    std::vector<JobRecord> jobs;
    std::optional<std::string> user_with_too_many_kinds;
  };
  Retried retry(JobIds& ids, bool also_cancelled);

  /// From now on `start` and `finish` go through DeferredWrites, unless some job is held. After that, no job
  /// that is in the queue already may be moved in any other way.
  void defer_writes();
  void fold();

  [[nodiscard]] Kinds& kinds() { return kinds_; }
  [[nodiscard]] Dependencies& dependencies() { return dependencies_; }

 private:
  struct Move;

  /// This is the only place where a job changes state.
  void transition(std::span<const Move> moves);
  void leave(std::span<const Move> moves);
  void record_attempt(const Move& move);
  void enter(std::span<const Move> moves);

  static Move move_of(const JobRecord& job, State to);
  Move first_move_of(const JobRecord& job, const std::map<JobId, State>& others) const;
  std::vector<JobRecord> take_slice(JobIds& ids, std::initializer_list<State> wanted) const;
  void place_afresh(std::span<JobRecord> jobs);
  void forget() noexcept override { release_soon(); }

  Tables& tables_;
  const Lookup& lookup_ = tables_.lookup;
  Placer place_;
  Kinds kinds_{tables_};
  Dependencies dependencies_{tables_};
  std::optional<DeferredWrites> deferred_;
  WallTime now_;
  std::optional<WallTime> next_release_ = WallTime{};
};

}  // namespace fairfeed::store
