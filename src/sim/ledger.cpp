#include "sim/ledger.h"

#include <algorithm>
#include <utility>

namespace fairfeed::sim {
namespace {

constexpr std::size_t starts_ahead = 16;

double over(Duration time, std::int64_t amount) {
  return static_cast<double>(time.count()) * static_cast<double>(amount);
}

}  // namespace

Ledger::Ledger(const Schedule& schedule)
    : schedule_(schedule), states_(schedule.accounts.size()), backlogs_(schedule.users) {}

std::vector<Totals> Ledger::totals_until(Duration time) {
  replay_until(time);
  advance(time);
  constexpr double machine_second = whole_machine * core::million;
  std::vector<Totals> totals(schedule_.users);
  for (AccountId id = 0; id < states_.size(); ++id) {
    if (!schedule_.accounts[id].is_leaf) continue;
    settle(id);
    const Totals& own = states_[id].totals;
    Totals& user = totals[schedule_.accounts[id].user];
    user.running += own.running / machine_second;
    user.jobs_running += own.jobs_running / core::million;
    user.waiting += own.waiting / core::million;
    user.service += own.service / machine_second;
    user.entitlement += own.entitlement / machine_second;
  }
  return totals;
}

// A job that starts as it arrives is never part of a backlog.
void Ledger::replay_until(Duration time) {
  const Schedule& all = schedule_;
  const std::size_t runs = all.by_start.size();
  constexpr Duration never = Duration::max();
  for (;;) {
    const Duration arrival = next_arrival();
    const Duration start = started_ < runs ? all.runs[all.by_start[started_]].start : never;
    const Duration finish = finished_ < runs ? all.finish(all.by_finish[finished_]) : never;
    const Duration pause = paused_ < all.pauses.size() ? all.pauses[paused_].time : never;
    const Duration next = std::min({arrival, start, finish, pause});
    if (next > time) return;
    advance(next);
    if (next == arrival) {
      if (all.runs[arrived_].start > arrival) change(arrived_, 1, 0);
      ++arrived_;
    } else if (next == start) {
      start_next();
    } else if (next == pause) {
      pause_or_resume(all.pauses[paused_++]);
    } else {
      change(all.by_finish[finished_++], 0, -1);
    }
  }
}

// A depth counts only if it lasts, and not if it is met between two events of one instant.
void Ledger::advance(Duration time) {
  if (time > now_) peak_ = std::max(peak_, waiting_);
  now_ = time;
}

// Passes over the jobs that never ran.
Duration Ledger::next_arrival() {
  while (arrived_ < schedule_.jobs.size() && !schedule_.runs[arrived_].happened()) ++arrived_;
  return arrived_ < schedule_.jobs.size() ? schedule_.jobs[arrived_].arrival : Duration::max();
}

void Ledger::start_next() {
  const Schedule& all = schedule_;
  const JobId job = all.by_start[started_++];
  if (started_ + starts_ahead < all.by_start.size()) all.fetch_ahead(all.by_start[started_ + starts_ahead]);
  serve(job);
  change(job, now_ > all.jobs[job].arrival ? -1 : 0, 1);
}

void Ledger::pause_or_resume(const Schedule::Pause& pause) {
  const int running = pause.resumes ? 1 : -1;
  change(pause.job, -running, running);
}

void Ledger::serve(JobId job) {
  const Schedule::Run& run = schedule_.runs[job];
  if (users_with_backlog_ < 2 || states_[run.account].backlog == 0) return;
  const double work = over(schedule_.runtime(job), run.size);
  states_[run.account].totals.service += work;
  states_[root_account].due_per_share += work / states_[root_account].shares;
}

void Ledger::change(JobId job, int waiting, int running) {
  const Schedule::Run& run = schedule_.runs[job];
  settle(run.account);
  State& leaf = states_[run.account];
  const bool had_backlog = leaf.backlog > 0;
  leaf.backlog += static_cast<std::size_t>(waiting);
  waiting_ += static_cast<std::size_t>(waiting);
  leaf.jobs_running += running;
  leaf.held += running * std::int64_t{run.size};
  if (had_backlog != (leaf.backlog > 0)) set_backlog(run.account, !had_backlog);
}

void Ledger::settle(AccountId id) {  // NOLINT(misc-no-recursion): as deep as the policy
  const Account& account = schedule_.accounts[id];
  if (account.parent != root_account) settle(account.parent);
  State& state = states_[id];
  const double sum = states_[account.parent].due_per_share;
  const double due =
      (sum - std::exchange(state.parents_due, sum)) * static_cast<double>(account.share.millionths());
  if (!account.is_leaf) {
    if (state.backlog > 0) state.due_per_share += due / state.shares;
    return;
  }
  const Duration passed = now_ - std::exchange(state.settled, now_);
  state.totals.running += over(passed, state.held);
  state.totals.jobs_running += over(passed, state.jobs_running);
  if (state.backlog == 0) return;
  state.totals.waiting += over(passed, static_cast<std::int64_t>(state.backlog));
  state.totals.entitlement += due;
}

// The caller has just settled `leaf` and the accounts above it.
void Ledger::set_backlog(AccountId leaf, bool has_backlog) {
  const auto crosses_zero = [has_backlog](auto& count) { return (has_backlog ? count++ : --count) == 0; };
  if (crosses_zero(backlogs_[schedule_.accounts[leaf].user])) crosses_zero(users_with_backlog_);
  for (AccountId id = leaf; id != root_account; id = schedule_.accounts[id].parent) {
    const Account& account = schedule_.accounts[id];
    State& parent = states_[account.parent];
    parent.exact_shares += has_backlog ? account.share.millionths() : -account.share.millionths();
    parent.shares = static_cast<double>(parent.exact_shares);
    if (!crosses_zero(parent.backlog)) return;
    if (!has_backlog)
      parent.due_per_share = 0;  // no child depends on the sum now, and a small sum loses fewer digits
  }
}

}  // namespace fairfeed::sim
