// A queue's history, ready to be replayed: every attempt, the jobs that still wait, and the workers.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "core/subject.h"
#include "policy/classifier.h"
#include "queue/past_machines.h"
#include "report/results.h"
#include "sim/schedule.h"
#include "store/history.h"

namespace fairfeed::queue {

/// Each stint of a job is one job of the simulation.
class Past {
 public:
  struct Options {
    store::Period period;
    WallTime now;
    std::vector<policy::Spec> policies;  ///< The first is the one in force.
    std::map<std::string, double> shares;

    // These change the replays, but not what really happened.
    std::size_t slots = 0;  ///< If this is not zero, one machine with so many slots replaces the workers.
    Resources limits{};     ///< The resources that the policies limit, in place of the workers.
    bool ignores_estimates = false;
    bool preempts_all = false;
    std::map<std::string, std::string>
        renamed{};  ///< For a label that a policy reads, the one to take it from.
  };
  using Progress = std::function<void(std::size_t)>;

  /// Throws a Refusal if no attempt has ended in the period, or if the policies have no place for any job.
  Past(store::Database& database, const store::Lookup& lookup, Options options);
  Past(const Past&) = delete;
  Past& operator=(const Past&) = delete;

  [[nodiscard]] std::span<const sim::Job> jobs() const { return jobs_; }
  [[nodiscard]] JobId id_of(const sim::Job& job) const { return stays_[job.source].job; }
  [[nodiscard]] std::vector<std::string_view> users() const { return {names_.begin(), names_.end()}; }
  [[nodiscard]] std::vector<report::Remark> remarks() const;
  /// Returns the date of the simulation's time zero, as the time since 1970.
  [[nodiscard]] Duration origin() const { return origin_.time_since_epoch(); }

  /// Returns what happened. The jobs that still wait are scheduled from now on, by the policy in force.
  [[nodiscard]] sim::Schedule actual(Progress progress = {}) const;

  /// Returns what would have happened under the policy with this index.
  [[nodiscard]] sim::Schedule replay(std::size_t policy, Progress progress = {}) const;

 private:
  // All that the policies know of a job. Many jobs share one.
  struct Likeness {
    const Resources* need = nullptr;
    std::int64_t priority = 0;
    std::vector<policy::Classified> under;  // by policy
  };
  struct Stay {
    JobId job{};
    sim::UserId user = 0;
    const Likeness* likeness = nullptr;
    WallTime ready;  // of the job, whose retries keep its age
    WallTime queued;
    std::optional<WallTime> started;
    std::optional<WallTime> cancelled;
    Duration length{};
  };
  struct Mean {
    Duration sum{};
    std::int64_t count = 0;
  };

  void add(const store::JobRecord& job, std::span<const store::Stint> stints);
  Duration length_of(const store::JobRecord& job, const store::Stint& stint);
  const Likeness* likeness_of(const store::JobRecord& job, Duration length);
  void add_handovers();
  void lay_out(store::Database& database);
  [[nodiscard]] sim::Schedule run(std::size_t policy, bool is_actual, Progress progress) const;

  Options options_;
  std::deque<policy::Classifier> classifiers_;
  std::map<std::string, Resources> needs_;
  std::map<std::string, Likeness> likenesses_;
  std::map<std::string, Mean> means_;  // of everyone, of each user, and of each user's batch
  std::map<std::string, sim::UserId> ids_;
  std::vector<std::string> names_;
  std::vector<Stay> stays_;

  std::vector<sim::Job> jobs_;
  WallTime origin_;
  WallTime end_;
  std::vector<sim::MachineChange> recorded_;
  std::vector<sim::MachineChange> replayed_;

  std::string machines_described_;
  store::Cuts cuts_;
  std::int64_t guessed_ = 0;
  std::int64_t unplaced_ = 0;
  std::string why_unplaced_;
};

}  // namespace fairfeed::queue
