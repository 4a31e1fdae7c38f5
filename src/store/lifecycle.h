// The states of a job, and every change between them.
//
//   absent, staged or arriving --> (held -->) queued <--> running --> done, failed or cancelled
//
// A new job has its row but is `absent` until it is admitted. It is `staged` while it is part of an open
// upload, which is a submit that takes several requests or turns, and `arriving` if an application inserted
// it through SQL. It is held only if it must wait for a time, for other jobs or for its turn in a sequence. A
// running job is held again for the pause before a retry. A job that is held or queued can also be cancelled,
// or fail with a job that it comes after. One that has failed or was cancelled can be retried. Each call
// reads what it needs of all its jobs, and then writes.
#pragma once

#include "store/barriers.h"
#include "store/kinds.h"
#include "store/live_keys.h"
#include "store/tables.h"

namespace fairfeed::store {

class Lifecycle final : Transaction::Participant {
 public:
  Lifecycle(Tables& tables, Placer place, Relabeller relabel)
      : Participant(tables.transaction),
        tables_(tables),
        place_(std::move(place)),
        relabel_(std::move(relabel)) {}

  /// Sets the time of the changes that follow.
  void set_time(WallTime now) { now_ = now; }
  [[nodiscard]] WallTime now() const { return now_; }

  /// Stores jobs that have been assigned their streams, and gives them ids if they have none. Their state is
  /// `absent` until `admit` or `stage` is called.
  void insert(std::span<JobRecord> jobs);
  void give_ids(std::span<JobRecord> jobs);
  /// Reads where each job is now into its `was`, and its counts of attempts into its `tries`. The jobs must
  /// be held, queued or arriving.
  void locate(std::span<JobRecord> jobs) const;

  /// Whether the jobs already have the streams that the current policy gives them.
  enum class Streams : std::uint8_t { assigned, to_assign };
  /// Queues each job, or holds it for its start time or for the jobs that it comes after. A job fails instead
  /// if one of those has failed, or if its user would have more streams (kinds of job) than the limit.
  /// Returns one such user, if there is any. A job whose unique key another job keeps is cancelled.
  std::optional<std::string> admit(std::span<JobRecord> jobs, Streams streams = Streams::to_assign);
  /// Queues jobs that were admitted earlier, in the streams that the current policy gives them. This is for a
  /// job whose hold is over, or whose priority or policy has changed.
  void enqueue(std::span<JobRecord> jobs);
  /// Stores the labels that these unfinished jobs should now have. Queuing a job does this too.
  void relabel(std::span<JobRecord> jobs);
  /// `stage` moves new jobs into an upload, and `discard` removes the jobs of a discarded upload.
  void stage(std::span<const JobRecord> jobs);
  void discard(std::span<const JobRecord> jobs);
  /// Ends each job without running it. `reason_for` says why.
  void end(std::span<const JobRecord> jobs, State state,
           const std::function<std::string(const JobRecord&)>& reason_for);
  /// Fails held jobs. `causes` has, for each, the job that it comes after and that did not succeed.
  void fail_with(std::span<const JobRecord> jobs, const std::map<JobId, JobId>& causes);

  /// Moves queued jobs to the state `running`. `holders` describes each job's remote lease, so that the next
  /// server can restore it. It may be empty if all the jobs go to local slots.
  void start(std::span<const feeder::Row> claims, std::span<const std::string> holders);
  /// Records attempts that have ended. `backoff` is for the jobs that have none of their own.
  void finish(std::span<const feeder::Result> results, core::Duration backoff);
  /// Queues a slice of the held jobs whose time has come.
  void release_due();
  /// Returns when to call `release_due` next.
  [[nodiscard]] std::optional<WallTime> next_release() const { return next_release_; }
  /// Call this when some held job may have lost its last blocker.
  void release_soon() { next_release_ = WallTime{}; }

  // Each of the next calls does one slice of work, and leaves the remaining jobs in `ids`. It skips a job
  // whose state does not allow the change, and returns the jobs that it changed.

  /// Cancels jobs. A running job is only marked, and ends as cancelled unless its attempt succeeds.
  std::vector<JobRecord> cancel(JobIds& ids, const std::string& reason);
  std::vector<JobRecord> boost(JobIds& ids, std::int64_t priority);
  struct Retried {
    std::vector<JobRecord> jobs;
    std::optional<std::string> user_with_too_many_kinds;
  };
  Retried retry(JobIds& ids, bool also_cancelled);

  /// Sends later `start` and `finish` calls through DeferredWrites, unless some job is held. After this call,
  /// no stored job may change state in any other way.
  void defer_writes();
  /// Sets how many jobs must start or end together before a shared queue defers their writes.
  void set_least_deferred(std::size_t jobs) { least_deferred_ = jobs; }
  /// Writes the deferred starts and ends to the tables.
  void fold();

  [[nodiscard]] Kinds& kinds() { return kinds_; }
  [[nodiscard]] Dependencies& dependencies() { return dependencies_; }
  [[nodiscard]] Casualties& casualties() { return casualties_; }
  [[nodiscard]] Barriers& barriers() { return barriers_; }
  [[nodiscard]] const Barriers& barriers() const { return barriers_; }

 private:
  struct Move;

  /// This is the only place where a job changes state.
  void transition(std::span<const Move> moves);
  [[nodiscard]] bool defers_everything() const { return deferred_.is_enabled() && tables_.mode == Mode::run; }
  void leave(std::span<const Move> moves, bool defers);
  void record_attempt(const Move& move, bool defers);
  void enter(std::span<const Move> moves);

  static Move move_of(const JobRecord& job, State to);
  Move first_move_of(const JobRecord& job, const std::map<JobId, State>& others) const;
  std::map<JobId, JobId> settle_unique_keys(std::span<const JobRecord> jobs);
  void park_those_out_of_turn(std::span<const JobRecord> jobs, std::span<Move> moves);
  void requeue(std::span<const feeder::Result> results, std::span<Move> moves, core::Duration backoff);
  std::vector<JobRecord> take_slice(JobIds& ids, std::initializer_list<State> wanted) const;
  void place_afresh(std::span<JobRecord> jobs);
  void forget() noexcept override { release_soon(); }

  Tables& tables_;
  const Lookup& lookup_ = tables_.lookup;
  DeferredWrites& deferred_ = tables_.deferred;
  Placer place_;
  Relabeller relabel_;
  Kinds kinds_{tables_};
  LiveKeys live_keys_{tables_.transaction};
  Dependencies dependencies_{tables_};
  Casualties casualties_{tables_.transaction, lookup_};
  Barriers barriers_{tables_, dependencies_, casualties_};
  std::size_t least_deferred_ = usual_least_deferred;
  WallTime now_;
  std::optional<WallTime> next_release_ = WallTime{};
};

}  // namespace fairfeed::store
