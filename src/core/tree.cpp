#include "core/tree.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/orders.h"
#include "core/prefetch.h"

namespace fairfeed::core {
namespace {

// Takes the shape's demand from all of its shared pools, or from none. Undoing a partial take wakes other
// schedulers, so a pool that refused last time is asked first.
bool ask_pools(const Shape& shape) {
  const std::vector<Limit*>& pools = shape.pools;
  const auto first =
      static_cast<std::size_t>(std::ranges::find_if(pools, &Limit::refused_last) - pools.begin());
  const auto nth = [&](std::size_t n) -> Limit& { return *pools[(first + n) % pools.size()]; };
  for (std::size_t n = 0; n < pools.size(); ++n) {
    nth(n).refused_last = !nth(n).ask_pool(shape);
    if (!nth(n).refused_last) continue;
    while (n-- > 0) nth(n).return_to_pool(shape);
    return false;
  }
  return true;
}

// With many keys, a balanced pick spends most of its time waiting for memory. So the next key's node is
// fetched after a start, and what that points to after an end.
constexpr std::size_t keys_that_stay_cached = 1'000;

[[gnu::always_inline]] inline void prefetch_parts_of(const Node& key) {
  prefetch(key.memory.get());
  prefetch(key.charges.get());
  prefetch(key.ready.first());
}

void add_held(Node& line, Amount sign) {
  const std::vector<Amount>& demand = line.shape->demand;
  for (Node* node = line.parent; node != nullptr; node = node->parent) {
    for (ResourceId id = 0; id < demand.size(); ++id) node->held[id] += Int128{sign} * demand[id];
  }
}

}  // namespace

Tree::Tree(const RulePtr& policy, std::function<void()> wake, Takers takers, PreemptionRules preemption)
    : nodes_(policy, std::move(wake),
             takers.need_of != nullptr ? std::optional{takers.backfill} : std::nullopt),
      routing_(nodes_, takers.need_of),
      search_(nodes_.root()),
      machines_(nodes_, search_, takers.backfill),
      preemption_({nodes_, search_, machines_, balance_, now_, promises_, borrowed_}, preemption) {}

void Tree::advance(Time now) {
  now_ = std::max(now_, now);
  while (!awaited_.empty() && time_of(*awaited_.first()) <= now_) retime(*awaited_.first());
  while (!refilling_.empty() && time_of(*refilling_.first()) <= now_) retime(*refilling_.first());
  if (budgets_.next_change() <= now_) apply_budgets();
  while (!metered_.empty() && time_of(*metered_.first()) < now_) charge_overrun(*metered_.first());
  for (Node* line = balance_.aged_line(); line != nullptr; line = balance_.aged_line()) {
    refresh(*line);
    ++agings_;
  }
  if (search_.replan_at <= now_) search_.replan_at = Time::max();
  if (!promises_.empty()) expire_promises();
}

std::optional<Time> Tree::next_token() const {
  const Time next = std::min({awaited_.empty() ? Time::max() : time_of(*awaited_.first()), search_.replan_at,
                              budgets_.next_change()});
  return next == Time::max() || waiting() == 0 ? std::nullopt : std::optional{next};
}

void Tree::put(Job& job, Node& line, const Entry& entry) {
  if (line.shape != nullptr && line.shape->may_borrow && line.waiting == 0) borrowers_.push_back(&line);
  job.line = &line;
  job.cost = entry.cost;
  job.billed = entry.estimate;
  const std::uint64_t sort_key =
      line.balance ? Balance::sort_key_for(line, entry.sort_key, entry.since.value_or(now_)) : entry.sort_key;
  line.jobs.insert(job, {~entry.priority, sort_key, entry.number});
  for (Node* node = &line; node != nullptr; node = node->parent) ++node->waiting;
  // A bias depends on when it is set. A job behind others must not set it, or the order would depend on how
  // far ahead a feeder reads.
  if (line.balance && line.jobs.first() != &job && !nodes_.features.ranked) return;
  if (line.waiting == 1 || line.counts_matter) refresh(line);
}

void Tree::remove(Job& waiting) {
  leave_line(waiting);
  for (Node* node = waiting.line; node != nullptr; node = node->parent) --node->waiting;
  refresh(*waiting.line);
  nodes_.let_go(*waiting.line);
}

void Tree::reprioritize(Job& waiting, std::int64_t priority) {
  waiting.line->jobs.rerank(waiting, {~priority, waiting.rank.low, waiting.rank.tie});
  refresh(*waiting.line);
}

Job* Tree::next(Herald* herald) {
  ++search_.pick;
  const bool is_plain = promises_.empty() && borrowers_.empty();
  while (Job* job = is_plain ? peek() : choose(false).job) {
    if (herald != nullptr) herald->announce(*job);
    if (!take_turn(*job)) continue;
    start(*job);
    if (!is_plain) stop_lending();
    return job;
  }
  return nullptr;
}

bool Tree::start_out_of_turn(Job& waiting) {
  ++search_.pick;
  begin_search();
  if (gate_holding(waiting) || !take_turn(waiting)) return false;
  start(waiting, false);
  return true;
}

Job* Tree::peek_for(const Resources& room) {
  room_.clear();
  for (const auto& [name, id] : nodes_.shapes().needs()) room_.emplace_back(id, to_amount(room[name]));
  begin_search();
  const Node* line = search_.next_line_for(room_, nodes_.features.shared_pools);
  return line == nullptr ? nullptr : line->jobs.first();
}

Assignment Tree::assign() {
  if (machines_.was_resized()) charge_new_sizes();
  if (nodes_.shapes().were_takers_changed()) summarise_again();
  const Assignment found = choose(true);
  if (found.job == nullptr) ++search_.pick;
  return found;
}

// A job that others were stopped for goes first, and one that borrows goes last.
Assignment Tree::choose(bool on_machines) {
  const auto first_in_order = [&] {
    begin_search();
    return on_machines ? machines_.find() : Assignment{peek()};
  };
  if (!lent_to_.empty()) stop_lending();
  Assignment found = promises_.empty() ? Assignment{} : keep_a_promise(on_machines);
  if (found.job == nullptr) found = first_in_order();
  if (found.job != nullptr || borrowers_.empty() || !start_lending(on_machines)) return found;
  found = first_in_order();
  if (found.job == nullptr) stop_lending();
  return found;
}

bool Tree::start_on(const Assignment& assignment) {
  Job& job = *assignment.job;
  const std::vector<Node*> heads = machines_.heads_passed(*job.line, assignment.machine);
  if (!take_turn(job)) return false;
  for (Node* head : heads) count_pass_of(*head);
  machines_.take(job, assignment.machine, now_, nodes_.root().started);
  start(job);
  if (!lent_to_.empty()) stop_lending();
  ++search_.pick;
  return true;
}

bool Tree::adopt(Job& job, Node& line, const Entry& entry, const Past& past,
                 std::optional<MachineId> machine) {
  const auto [age, paid, spent] = past;
  search_.forget(now_);
  if (line.shape != nullptr) for_each_limit(line, [](Limit& limit) { limit.reserve(); });
  if (line.shape != nullptr && !ask_pools(*line.shape)) {
    nodes_.let_go(line);
    return false;
  }
  if (Shape* old = learns(line) ? balance_.update_estimate(line) : nullptr) {
    rank_upwards(line);
    nodes_.shapes().release(*old);
  }
  const Time started = now_ - age;
  job.line = &line;
  if (line.shape != nullptr) {
    take_limits(job, started, 0);
    add_held(line, 1);
    count_in_budgets(line, 1, started + spent);
  }
  if (machine) machines_.take(job, *machine, started, 0);
  job.cost = entry.cost;
  job.billed = entry.estimate;
  if (learns(line) && entry.estimate > Duration::zero()) job.billed = time_to_charge(job);
  job.billed = std::max(job.billed, age);
  job.rank.tie = entry.number;
  job.rank = running_rank(job, started);
  line.size = nodes_.size_now(line);
  for (Node* node = &line; node != nullptr; node = node->parent) ++node->running;
  if (line.balance) count_held(line, line.size);
  if (line.meter != nullptr) charge_adopted(job, age, paid);
  refresh(line);
  return true;
}

Duration Tree::detach(Job& job) {
  const Duration age = now_ - job.started();
  stop_meter(job);
  if (job.line->meter != nullptr) correct(*job.line, Bill::between(*job.line, job.billed, age));
  end(job);
  return age;
}

void Tree::finish(Job& job, Duration ran, bool is_whole) {
  ran = std::max(ran, Duration{1});
  if (job.line->balance) charge_history(job, ran);
  if (job.line->meter != nullptr && is_whole) learn_runtime(*job.line, ran);
  if (job.line->meter != nullptr) charge_end(job, ran);
  end(job, std::min(job.started() + ran, now_));
}

void Tree::refund(Job& job) {
  stop_meter(job);
  give_back(job);
  end(job);
}

Destination Tree::release(Job& job) {
  Destination line{nodes_, nodes_.hold(*job.line)};
  stop_meter(job);
  end(job);
  return line;
}

void Tree::give_back(Job& released) {
  correct(*released.line, -Bill::of(released));
  for (Node* node = released.line; node != nullptr; node = node->parent) {
    if (!node->throttle) continue;
    for (Bucket& bucket : node->throttle->buckets) bucket.give_back(now_, released.cost);
    retime(*node->throttle);
  }
}

bool Tree::can_go_on() const {
  const Node& root = nodes_.root();
  if (root.waiting == 0 || root.paused) return false;
  if (root.running > 0 || (nodes_.features.shared_pools && !root.ready.empty())) return true;
  for (const Throttle* throttle = awaited_.first(); throttle != nullptr;
       throttle = RankedSet<Throttle>::after(*throttle)) {
    const Node* node = throttle->node;
    if (!node->is_line && node->ready.empty()) continue;
    while (node != nullptr && !node->paused) node = node->parent;
    if (node == nullptr) return true;
  }
  return false;
}

inline void Tree::begin_search() {
  if (nodes_.features.drf && nodes_.features.shared_pools) look_for_resized_pools();
  search_.forget(now_);
}

Job* Tree::peek() {
  begin_search();
  const Node* line = search_.next_line(nodes_.features.shared_pools);
  return line == nullptr ? nullptr : line->jobs.first();
}

// Does the part of a start that can fail. If this returns true, `start` must follow.
[[gnu::always_inline]] inline bool Tree::take_turn(Job& job) {
  if (saving_) nodes_.mark_unsaved(*job.line);
  return job.line->shape == nullptr || take_resources(job);
}

[[gnu::always_inline]] inline void Tree::start(Job& job, bool is_in_turn) {
  Node& line = *job.line;
  if (line.meter != nullptr) job.billed = time_to_charge(job);
  if (line.meter != nullptr || line.balance) line.size = nodes_.size_now(line);

  if (line.is_charged) charge_start(job);
  if (!is_in_turn) pass_nobody(line);
  if (line.shape != nullptr) for_each_limit(line, [&](Limit& limit) { count_pass(limit, line); });
  leave_line(job);
  for (Node* node = &line; node != nullptr; node = node->parent) {
    --node->waiting;
    ++node->running;
    ++node->started;
    if (node->parent != nullptr && node->parent->order != Order::fair_share) node->turn = nodes_.next_turn();
    if (node->throttle) take_tokens(*node->throttle, job.cost);
  }
  job.rank = running_rank(job, now_);
  if (line.meter != nullptr) start_meter(job);
  if (line.balance) count_held(line, line.size);
  refresh_served(line);
  if (line.is_charged) move_floors_after_start(line);
  if (line.balance && waiting() > keys_that_stay_cached) prefetch(root().ready.first());
}

// Returns false if a shared pool refuses, as another thread may have emptied it since the search read it.
bool Tree::take_resources(Job& job) {
  Node& line = *job.line;
  const Shape& shape = *line.shape;
  for_each_limit(line, [&](Limit& limit) {
    search_.head_of(limit);
    limit.reserve();
  });
  if (!ask_pools(shape)) {
    shape.refused_in = search_.pick;
    return false;
  }
  take_limits(job, now_, nodes_.root().started);
  add_held(line, 1);
  count_in_budgets(line, 1, now_);
  return true;
}

void Tree::count_pass(Limit& limit, Node& passer) {
  Node* head = limit.head;
  const Backfill& backfill = limit.backfill();
  if (head == &passer || head == nullptr || limit.is_lent()) return;
  if (backfill.mode == Backfill::Mode::easy && learns(passer)) count_pass_of(*head);
  if (backfill.mode != Backfill::Mode::bounded) return;
  count_pass_of(*head);

  const Node* owner = limit.owner();
  const auto lead = [&] {
    return (child_toward(*owner, passer)->account.usage - child_toward(*owner, *head)->account.usage).value();
  };
  if (head->passed >= backfill.max_bypass ||
      (owner != nullptr && owner->fair_share && lead() >= backfill.max_lead)) {
    limit.overdue = head;
  }
}

// One start counts once, however many limits the head is the head of.
void Tree::count_pass_of(Node& head) {
  if (std::exchange(head.passed_in, search_.epoch()) == search_.epoch()) return;
  if (head.passed++ == 0 && head.balance) head.balance->passed_from = nodes_.root().started;
}

[[gnu::always_inline]] inline void Tree::leave_line(Job& job) {
  Node& line = *job.line;
  if (line.shape != nullptr && line.jobs.first() == &job) {
    line.passed = 0;
    for_each_limit(line, [&](Limit& limit) {
      if (limit.overdue == &line) limit.overdue = nullptr;
    });
    if (line.shape->may_borrow && line.waiting == 1) std::erase(borrowers_, &line);
  }
  line.jobs.erase(job);
}

inline void Tree::end(Job& job, std::optional<Time> ended) {
  Node& line = *job.line;
  if (!preemption_.empty()) forget_stoppable(job);
  if (!debts_.empty()) pay_debts(job);
  if (line.shape != nullptr) {
    give_back_limits(job);
    machines_.give_back(job);
    add_held(line, -1);
    count_in_budgets(line, -1, ended.value_or(now_));
  }
  for (Node* node = &line; node != nullptr; node = node->parent) --node->running;
  if (line.balance) count_held(line, -line.size);
  if (line.counts_matter) refresh(line);
  if (line.balance && waiting() > keys_that_stay_cached && !root().ready.empty())
    prefetch_parts_of(*root().ready.first());
  nodes_.let_go(line);
}

// A faster `refresh` for after a start: a node that still has jobs and no gate only needs a new rank.
[[gnu::always_inline]] inline void Tree::refresh_served(Node& line) {
  Node* node = &line;
  if (!line.counts_matter && line.waiting > 0) {
    for (; node->parent != nullptr && !node->throttle; node = node->parent) {
      node->parent->ready.rerank(*node, rank_of(*node));
    }
  }
  if (node->parent != nullptr) refresh(*node);
}

}  // namespace fairfeed::core
