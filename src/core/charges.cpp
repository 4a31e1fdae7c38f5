// Charging the nodes on a job's path: as it starts, while it runs, and when it ends.
#include <algorithm>
#include <utility>

#include "core/tree.h"

namespace fairfeed::core {
namespace {

// Visits each node from `line` upwards whose parent is a fair_share node.
template <class Visit>
void for_each_account(Node& line, Visit visit) {
  for (Node* node = &line; node->parent != nullptr; node = node->parent) {
    if (node->parent->fair_share) visit(*node, *node->parent);
  }
}

}  // namespace

void Tree::save_for_adoption(Job& running) {
  if (running.line->meter == nullptr) return;
  count_prepaid(running, -1);
  to_be_adopted_.insert(&running);
  count_prepaid(running, 1);
}

// Estimates are often far too high. So where run times are learned, a job is at first charged no more than
// similar jobs have taken.
Duration Tree::time_to_charge(const Job& job) const {
  const Node& line = *job.line;
  const bool has_estimate = job.billed > Duration::zero();
  if (has_estimate && !learns(line)) return job.billed;
  if (!line.balance)
    return Duration{line.meter->runtime.value_or(nodes_.runtime.value_or(first_guess.count()))};
  return has_estimate ? std::min(job.billed, balance_.learned_runtime(line)) : balance_.learned_runtime(line);
}

[[gnu::flatten]] void Tree::charge_start(const Job& job) {
  const Bill bill = Bill::of(job);
  for_each_account(*job.line, [&](Node& child, Node& parent) {
    const Usage before = child.account.usage;
    floors_.before_start(child, job);
    if (child.memory) Balance::note_start(child, job, child.account.usage - before);
    parent.fair_share->charge(child.account, bill.to(parent));
    if (child.meter != &child) parent.fair_share->saw_job(bill.to(parent));
    if (child.memory) balance_.count(child, bill.to(parent));
  });
}

void Tree::pass_nobody(Node& line) {
  for_each_account(line, [](Node& /*child*/, Node& parent) { parent.fair_share->picked = competing_rank; });
}

void Tree::charge(Node& line, Cost cost) { correct(line, {Cost{}, Bill::nothing, cost, Bill::nothing}); }

void Tree::set_cost(Job& running, Cost cost) {
  const Cost more = Cost::from_millionths(cost.millionths() - std::exchange(running.cost, cost).millionths());
  if (more == Bill::nothing) return;
  if (running.line->is_charged) correct(*running.line, {Bill::nothing, Bill::nothing, more, Bill::nothing});
  for (Node* node = running.line; node != nullptr; node = node->parent) {
    if (!node->throttle || std::ranges::none_of(node->throttle->buckets, &Bucket::counts_cost)) continue;
    for (Bucket& bucket : node->throttle->buckets) {
      if (bucket.counts_cost()) bucket.correct(now_, more);
    }
    retime(*node->throttle);
  }
}

void Tree::settle(Job& released) {
  if (!released.line->balance) return;
  charge_history(released, released.billed);
  correct(*released.line, {Bill::nothing, Bill::nothing, Bill::nothing, Bill::nothing});
}

void Tree::move_floors_after_start(Node& line) {
  for_each_account(line, [&](Node& child, Node& parent) {
    if (floors_.after_start(child)) refresh(parent);
  });
}

// The job's past time moved the floor of the tree that started it, so that time does not move this floor.
void Tree::charge_adopted(Job& job, Duration age, Duration paid) {
  const Bill past = Bill::between(*job.line, paid, age);
  const Bill rest = Bill::between(*job.line, age, job.billed);
  for_each_account(*job.line, [&](Node& child, Node& parent) {
    child.account.usage.add(past.to(parent), child.account.share, child.account.carry);
    parent.fair_share->charge(child.account, rest.to(parent));
    parent.fair_share->moved_at = now_;
    if (child.memory) balance_.count(child, Bill::between(*job.line, paid, job.billed).to(parent));
  });
  if (saving_) nodes_.mark_unsaved(*job.line);
  start_meter(job);
}

// Call before `charge_end`, which re-ranks the keys.
void Tree::charge_history(Job& job, Duration ran) {
  Node& line = *job.line;
  const Bill whole{Cost{}, Cost::of(ran), job.cost, work_of(line.size, ran)};
  for_each_account(line, [&](Node& child, Node& parent) {
    if (child.memory) parent.fair_share->charge(child.account, balance_.note_end(child, whole.to(parent)));
  });
  if (saving_) nodes_.mark_unsaved(line);
}

// Call before `charge_end` too.
void Tree::learn_runtime(Node& line, Duration ran) {
  if (learns(line)) line.meter->memory->run_times.add(line.balance->kind, ran);
  line.meter->runtime.add(ran.count());
  nodes_.runtime.add(ran.count());
}

void Tree::count_held(Node& line, double size) {
  for_each_account(line, [&](Node& child, Node& /*parent*/) {
    if (child.memory) Balance::note_held(child, size);
  });
}

// When machines come or go, the running jobs are charged as if they had always had their new sizes.
void Tree::charge_new_sizes() {
  std::vector<std::vector<Job*>> lines;
  std::unordered_map<Node*, std::size_t> places;
  for (Job* job = metered_.first(); job != nullptr; job = RankedSet<Job>::after(*job)) {
    if (job->line->size == nodes_.size_of(*job->line)) continue;
    const auto [place, is_new] = places.try_emplace(job->line, lines.size());
    if (is_new) lines.emplace_back();
    lines[place->second].push_back(job);
  }
  std::ranges::sort(lines, {}, [](const std::vector<Job*>& jobs) { return jobs[0]->number(); });

  for (const std::vector<Job*>& jobs : lines) {
    Node& line = *jobs[0]->line;
    const double size = nodes_.size_of(line);
    std::int64_t more = 0;
    for (const Job* job : jobs) {
      count_prepaid(*job, -1);
      more += work_of(size, job->billed).millionths() - work_of(line.size, job->billed).millionths();
    }
    if (line.balance) count_held(line, (size - line.size) * static_cast<double>(jobs.size()));
    line.size = size;
    for (const Job* job : jobs) count_prepaid(*job, 1);
    correct(line, {Bill::nothing, Bill::nothing, Bill::nothing, Cost::from_millionths(more)});
  }
}

void Tree::charge_end(Job& job, Duration ran) {
  Node& line = *job.line;
  stop_meter(job);
  const Bill whole = Bill::between(line, {}, ran);
  for_each_account(line, [&](Node& child, Node& parent) {
    if (child.meter == &child) parent.fair_share->saw_job(whole.to(parent));
  });
  correct(line, Bill::between(line, job.billed, ran));
}

// Bills an overrunning job for 9/8 of its age, so that a long job is revisited only O(log age) times.
void Tree::charge_overrun(Job& job) {
  const Duration age = now_ - job.started();
  const Bill more = Bill::between(*job.line, job.billed, age + age / 8);
  count_prepaid(job, -1);
  job.billed = age + age / 8;
  metered_.rerank(job, running_rank(job, job.started()));
  count_prepaid(job, 1);
  if (const Node& line = *job.line; learns(line) && age > balance_.learned_runtime(line))
    line.meter->memory->run_times.note_overrun(line.balance->kind, age);
  correct(*job.line, more);
}

void Tree::correct(Node& line, const Bill& bill) {
  if (saving_) nodes_.mark_unsaved(line);
  for_each_account(line, [&](Node& child, Node& parent) {
    FairShare& order = *parent.fair_share;
    order.charge(child.account, bill.to(parent));
    if (child.memory) balance_.count(child, bill.to(parent));
    if (child.account.is_lagging && order.floor() < child.account.usage) order.stop_lagging(child.account);
  });
  refresh(line);
  for_each_account(line, [&](Node& child, Node& parent) {
    if (child.meter == &child || bill.to(parent) != Bill::nothing) floors_.after_correction(child);
  });
}

void Tree::start_meter(Job& job) {
  metered_.insert(job, job.rank);
  count_prepaid(job, 1);
}

void Tree::stop_meter(Job& job) {
  if (job.line->meter == nullptr) return;
  count_prepaid(job, -1);
  metered_.erase(job);
  if (!to_be_adopted_.empty()) to_be_adopted_.erase(&job);
}

void Tree::count_prepaid(const Job& job, int sign) {
  const Time paid_until = job.started() + job.billed;
  const bool is_to_be_adopted = !to_be_adopted_.empty() && to_be_adopted_.contains(&job);
  for_each_account(*job.line, [&](Node& child, Node& parent) {
    if (child.meter != &child) return;
    const double size = parent.rule->charge == Charge::work ? job.line->size : 1;
    if (!child.charges) child.charges = std::make_unique<RunningCharges>();
    child.charges->prepaid.add(size, paid_until, sign);
    parent.fair_share->prepaid.add(size, paid_until, sign);
    if (is_to_be_adopted) {
      child.charges->not_to_save.add(Bill::of(job).to(parent), sign);
    } else if (saving_) {
      child.charges->not_to_save.add(size, paid_until, sign);
    }
  });
}

}  // namespace fairfeed::core
