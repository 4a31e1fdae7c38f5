// Replays a schedule, and adds up the service that each user received and was entitled to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "sim/schedule.h"

namespace fairfeed::sim {

/// One user's sums over time. `jobs_running` and `waiting` are in job-seconds, and the others are in seconds
/// of the whole machine.
struct Totals {
  double running = 0;
  double jobs_running = 0;
  double waiting = 0;
  double service = 0;  ///< the work that the user started while both it and another user had a backlog
  double entitlement = 0;
};

/// When a job starts while its user and another both have a backlog, its work is divided, as entitlement,
/// among all users with a backlog, by their shares at each level. It is counted at the start, or a user with
/// one job at a time would never be seen to get anything. So that a start need not visit every user, each
/// account keeps a running sum of entitlement per unit of share, and a child *settles* (collects its part of
/// that sum) when its own state changes.
class Ledger {
 public:
  explicit Ledger(const Schedule& schedule);

  /// Returns each user's totals, by UserId, from the beginning to `time`. `time` must never decrease.
  std::vector<Totals> totals_until(Duration time);

  /// Returns the most jobs that waited at once in the time that has been replayed since the last call.
  std::size_t take_peak() { return std::exchange(peak_, 0); }

 private:
  struct State {
    std::size_t backlog = 0;  // waiting jobs in a leaf; otherwise children that have a backlog
    double due_per_share = 0;
    double parents_due = 0;  // the parent's due_per_share when this was last settled

    core::Int128 exact_shares = 0;  // of the children that have a backlog
    double shares = 0;

    std::int64_t held = 0;
    int jobs_running = 0;
    Duration settled{};
    Totals totals;  // in microseconds and Size
  };

  void replay_until(Duration time);
  void advance(Duration time);
  Duration next_arrival();
  void start_next();
  void pause_or_resume(const Schedule::Pause& pause);
  void serve(JobId job);
  void change(JobId job, int waiting, int running);
  void settle(AccountId id);
  void set_backlog(AccountId leaf, bool has_backlog);

  const Schedule& schedule_;
  std::vector<State> states_;            // by AccountId
  std::vector<std::uint32_t> backlogs_;  // by UserId: how many of the user's leaves have a backlog
  std::size_t users_with_backlog_ = 0;
  std::size_t waiting_ = 0;
  std::size_t peak_ = 0;
  Duration now_{};
  JobId arrived_ = 0;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
  std::size_t paused_ = 0;
};

}  // namespace fairfeed::sim
