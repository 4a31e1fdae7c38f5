// Replays a schedule, and keeps account of what each user got and was due.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sim/schedule.h"

namespace fairfeed::sim {

/// Sums over time, in seconds: of the whole machine, but for `waiting`, which is of jobs.
struct Totals {
  double running = 0;
  double waiting = 0;
  double service = 0;  ///< the work that it started while it had a backlog, and so had another user
  double entitlement = 0;
};

/// The work of each job that starts in such a contest is due to all the users who have a backlog, in the
/// ratio of their shares, level by level. It is counted at the start, or a user with one job at a time would
/// never be seen to get anything. So that a start need not visit them all, each account keeps a running sum
/// of what was due to a child for each unit of share, and a child settles against it when its own state
/// changes.
class Ledger {
 public:
  explicit Ledger(const Schedule& schedule);

  /// By UserId, from the beginning to `time`, which never goes back.
  std::vector<Totals> totals_until(Duration time);

 private:
  struct State {
    std::size_t backlog = 0;  // waiting jobs in a leaf; otherwise children that have a backlog
    double due_per_share = 0;
    double parents_due = 0;  // the parent's due_per_share when this was last settled

    core::Int128 exact_shares = 0;  // of the children that have a backlog
    double shares = 0;

    std::int64_t held = 0;
    Duration settled{};
    Totals totals;  // in microseconds and Size
  };

  void replay_until(Duration time);
  void serve(JobId job);
  void change(JobId job, int waiting, int running);
  void settle(AccountId id);
  void set_backlog(AccountId leaf, bool has_backlog);

  const Schedule& schedule_;
  std::vector<State> states_;            // by AccountId
  std::vector<std::uint32_t> backlogs_;  // by UserId: its leaves that have one
  std::size_t users_with_backlog_ = 0;
  Duration now_{};
  JobId arrived_ = 0;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
};

}  // namespace fairfeed::sim
