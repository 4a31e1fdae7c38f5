// The table `barrier`. A barrier stands in a job's list `after` for a whole batch, and has a negative id.
//
// One that awaits a batch goes through the batch's jobs in order. It comes after the first that has not
// ended, as a job would, so its work is in proportion to the batch however many jobs wait for it. One that
// limits a batch never ends. It lets the jobs that wait for it through a few at a time, and comes after each
// of those.
#pragma once

#include "store/casualties.h"
#include "store/dependencies.h"

namespace fairfeed::store {

struct Barrier {
  /// The numbers are stored in queues, so they never change.
  enum class Kind : std::uint8_t { all_succeed = 0, all_end = 1, limit = 2 };

  Kind kind{};
  std::string submitter;  ///< Only their jobs count as part of the batch. For a limit it is just a key.
  std::string batch;
  std::int64_t bound = 0;  ///< The last job that it awaits, or for a limit the most that run at once.

  JobId id{};
  JobId passed{};             ///< It has seen the jobs up to this one end.
  State worst = State::done;  ///< How the worst of those ended.
  std::int64_t running = 0;   ///< The jobs that a limit has let through, and that have not ended.
};

/// The jobs that a barrier still awaits.
struct Unfinished {
  std::int64_t jobs = 0;
  bool may_be_more = false;
};

class Barriers final : Transaction::Participant {
 public:
  Barriers(Tables& tables, Dependencies& dependencies, Casualties& casualties)
      : Participant(tables.transaction),
        lookup_(tables.lookup),
        dependencies_(dependencies),
        casualties_(casualties) {}

  /// Returns the id of a barrier like this one that has not ended, and makes one if there is none.
  JobId find_or_make(const Barrier& like);
  [[nodiscard]] std::optional<Barrier> find(JobId id) const;
  /// Returns the submitter's last job of the batch that is older than `before`.
  [[nodiscard]] std::optional<JobId> last_of(const Barrier& like, JobId before) const;

  /// Counts the unfinished jobs among the next `reach` that the barrier has yet to pass.
  [[nodiscard]] Unfinished count_unfinished(const Barrier& barrier, std::size_t reach) const;

  /// Returns whether an open barrier will need to know how this job ended.
  [[nodiscard]] bool has_yet_to_see(const JobRecord& job) const;

  /// Has a barrier look again, because a job has begun to wait for it, or `ends` that it came after have
  /// ended.
  void wake(JobId id, std::int64_t ends = 0);
  /// Opens a barrier again, because the job that it failed with is being retried.
  void reopen(JobId id);

  [[nodiscard]] bool may_have_due() const { return may_have_due_; }
  /// Advances some of the barriers that were woken.
  void work();

  /// Deletes a slice of the barriers whose batches are gone, going on from where the last call stopped.
  void delete_old();

 private:
  void forget() noexcept override { may_have_due_ = true; }
  [[nodiscard]] std::map<JobId, State> next_jobs(const Barrier& barrier, std::size_t most) const;
  // Each returns whether the barrier has more to do at once.
  bool pass_ended_jobs(Barrier& barrier);
  bool let_jobs_through(Barrier& barrier);
  void end(const Barrier& barrier, State state);

  const Lookup& lookup_;
  Dependencies& dependencies_;
  Casualties& casualties_;
  bool may_have_due_ = true;
  JobId cleared_to_{};
};

}  // namespace fairfeed::store
