#include "core/floors.h"

#include <algorithm>
#include <cassert>

#include "core/orders.h"

namespace fairfeed::core {
namespace {

// Where small jobs go first, a child that waits for room keeps the floor where it is, so that newcomers still
// go ahead of it. It lets go once one other child has passed it this often in a row.
constexpr int passes_before_lagging = 64;

bool passed_ones_hold_the_floor(Node& child) {
  int& passes = child.account.passes;
  const bool is_first = child.parent->ready.first_from(competing_rank) == &child;
  passes = is_first ? 0 : std::min(passes + 1, passes_before_lagging);
  return passes < passes_before_lagging;
}

}  // namespace

// The floor first catches up with the time that running jobs have used, so a newcomer gets no credit for it.
void Floors::join(Node& child) {
  FairShare& order = *child.parent->fair_share;
  if (order.prepaid.is_shrinking() && order.moved_at < now_)
    move_floor(*child.parent, nullptr, competing_rank);
  if (order.join(child.account)) child.turn = nodes_.next_turn();
  if (child.account.usage < order.ceiling) order.ceiling = std::min(order.ceiling, after_next_job(child));
}

void Floors::before_start(Node& child, const Job& job) {
  FairShare& order = *child.parent->fair_share;
  Account& account = child.account;
  order.picked = account.is_lagging ? competing_rank : child.rank;
  if (child.memory && !account.is_lagging && child.parent->rule->balancing.size_weight > 0 &&
      passed_ones_hold_the_floor(child))
    order.picked = competing_rank;
  if (!account.is_lagging && !(account.score() < order.floor())) return;
  if (order.catch_up(account, expected_cost(*child.parent, job))) child.turn = nodes_.next_turn();
}

[[gnu::flatten]] bool Floors::after_start(Node& child) {
  Node& parent = *child.parent;
  FairShare& order = *parent.fair_share;
  // A newcomer starts at the floor, so no child can start a second job ahead of it from below the floor.
  assert(!(child.account.score() < order.floor()));
  move_floor(parent, &child, order.picked);
  nodes_.sweep(parent);

  const Node* first = parent.ready.first();
  return first != nullptr && first->rank < order.picked && let_lag(parent);
}

[[gnu::noinline]] bool Floors::let_lag(Node& parent) {
  FairShare& order = *parent.fair_share;
  bool any_lags = false;
  for (Node* passed = nullptr; (passed = parent.ready.first_from(competing_rank)) != nullptr &&
                               passed->rank < order.picked && passed->account.score() < order.floor();) {
    order.start_lagging(passed->account);
    passed->turn = nodes_.next_turn();
    parent.ready.rerank(*passed, rank_of(*passed));
    any_lags = true;
  }
  return any_lags;
}

// Refunding a job lowers the floor too, so that the job's user is not raised to it and keeps the refund.
void Floors::after_correction(Node& child) {
  move_floor(*child.parent, &child, competing_rank);
  FairShare& order = *child.parent->fair_share;
  if (child.meter != &child && child.is_ready() && !child.account.is_lagging)
    order.set_floor(std::min(order.floor(), child.account.score()));
  nodes_.sweep(*child.parent);
}

Usage Floors::earned(const Node& child) const {
  const Account& account = child.account;
  if (child.meter != &child || !child.charges) return account.usage;
  return account.usage - Usage::ratio(child.charges->prepaid.at(now_), account.share.millionths());
}

Usage Floors::floor_to_save(Node& parent) const {
  const Usage floor = parent.fair_share->floor();
  const Node* first = parent.ready.first_from(competing_rank);
  return first == nullptr ? floor : std::min(floor, earned(*first));
}

// The ready children that rank before `from` were passed over, and do not hold the floor down. The floor
// stays just below the ceiling, so that a newcomer goes before any other child's second job.
void Floors::move_floor(Node& parent, const Node* charged, Rank from) {
  FairShare& order = *parent.fair_share;
  Node* first = parent.ready.first_from(from);
  const bool competes = charged != nullptr && charged->is_ready() && !charged->account.is_lagging;

  // These are not optionals, since copying one of those stalls the processor.
  Usage least_competing = first != nullptr ? earned_score(*first) : Usage::largest();
  Usage least = least_competing;
  if (charged != nullptr) {
    const Usage own = competes ? earned_score(*charged) : max(earned(*charged), order.floor());
    least = min(least, own);
    if (competes) least_competing = least;
    if (competes && own < order.ceiling) order.ceiling = min(order.ceiling, after_next_job(*charged));
  }

  const bool has_least = first != nullptr || charged != nullptr;
  const Int128 other_shares = charged == nullptr || competes ? 0 : charged->account.share.millionths();
  Usage floor =
      order.paced_floor(other_shares, is_for_time(parent.rule->charge) ? order.prepaid.at(now_) : 0);
  if (has_least) floor = max(floor, order.floor_below(least));
  if (first != nullptr && least_competing < floor && order.floor() < floor) {
    if (!(least_competing < order.ceiling)) {
      order.ceiling = find_ceiling(parent, *first);
      if (competes) order.ceiling = min(order.ceiling, after_next_job(*charged));
    }
    floor = max(order.floor(), min(floor, order.ceiling - Usage{1}));
  }
  order.set_floor(floor);
  order.moved_at = now_;
  // A newcomer's credit is at most `burst` jobs, unless another child has used so little that it holds the
  // floor down.
  assert(!has_least || !(order.floor() + order.credit() < least) ||
         !(order.floor() + Usage{1} < order.ceiling));
}

// Every child visited here starts a job before the ceiling is recomputed, so the cost is O(1) a pick. That
// does not hold where a bias can put a child first again, so there only the first child counts.
[[gnu::noinline]] Usage Floors::find_ceiling(Node& parent, Node& first) const {
  Usage ceiling = after_next_job(first);
  if (first.memory) return ceiling;
  parent.ready.visit_from(first, [&](const Node& child) {
    if (!(child.account.score() < ceiling)) return false;
    ceiling = std::min(ceiling, after_next_job(child));
    return true;
  });
  return ceiling;
}

[[gnu::noinline]] Usage Floors::after_next_job(const Node& child) const {
  const Cost cost = expected_cost(*child.parent, first_job_under(child));
  return earned_score(child) + Usage::ratio(cost.millionths(), child.account.share.millionths());
}

// Estimates are often far too high, so a run time is expected to be no more than the recent mean.
[[gnu::noinline]] Cost Floors::expected_cost(const Node& parent, const Job& job) const {
  const Node* meter = job.line->meter;
  const Duration mean{meter == nullptr ? 0 : meter->runtime.value_or(first_guess.count())};
  const Duration time = job.billed > Duration::zero() ? std::min(mean, job.billed) : mean;
  return cost_of(job, time, parent.rule->charge, nodes_);
}

}  // namespace fairfeed::core
