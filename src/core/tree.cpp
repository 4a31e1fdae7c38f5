#include "core/tree.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "core/orders.h"

namespace fairfeed::core {
namespace {

const Node& child_toward(const Node& ancestor, const Node& line) {
  const Node* node = &line;
  while (node->parent != &ancestor) node = node->parent;
  return *node;
}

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

void add_held(Node& line, Amount sign) {
  const std::vector<Amount>& demand = line.shape->demand;
  for (Node* node = line.parent; node != nullptr; node = node->parent) {
    for (ResourceId id = 0; id < demand.size(); ++id) node->held[id] += Int128{sign} * demand[id];
  }
}

}  // namespace

Tree::Tree(const RulePtr& policy, std::function<void()> wake, NeedOf need_of)
    : nodes_(policy, std::move(wake), need_of != nullptr),
      routing_(nodes_, need_of),
      search_(nodes_.root()) {}

void Tree::advance(Time now) {
  now_ = std::max(now_, now);
  while (!awaited_.empty() && time_of(*awaited_.first()) <= now_) retime(*awaited_.first());
  while (!refilling_.empty() && time_of(*refilling_.first()) <= now_) retime(*refilling_.first());
  while (!metered_.empty() && time_of(*metered_.first()) < now_) charge_overrun(*metered_.first());
}

std::optional<Time> Tree::next_token() const {
  return awaited_.empty() || waiting() == 0 ? std::nullopt : std::optional{time_of(*awaited_.first())};
}

void Tree::put(Job& job, Node& line, const Entry& entry) {
  job.line = &line;
  job.cost = entry.cost;
  job.billed = entry.estimate;
  line.jobs.insert(job, {~entry.priority, entry.sort_key, entry.number});
  for (Node* node = &line; node != nullptr; node = node->parent) ++node->waiting;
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
  while (Job* job = peek()) {
    if (herald != nullptr) herald->announce(*job);
    if (start(*job)) return job;
  }
  return nullptr;
}

Job* Tree::peek_for(const Resources& room) {
  room_.clear();
  for (const auto& [name, id] : nodes_.shapes().needs()) room_.emplace_back(id, to_amount(room[name]));
  if (nodes_.features.drf && nodes_.features.shared_pools) look_for_resized_pools();
  search_.forget(now_);
  const Node* line = search_.next_line_for(room_, nodes_.features.shared_pools);
  return line == nullptr ? nullptr : line->jobs.first();
}

Job* Tree::next_for(const Resources& room) {
  ++search_.pick;
  while (Job* job = peek_for(room)) {
    if (start(*job)) return job;
  }
  return nullptr;
}

bool Tree::adopt(Job& job, Node& line, const Entry& entry, Duration age, Duration paid) {
  search_.forget(now_);
  if (line.shape != nullptr) for_each_limit(line, [](Limit& limit) { limit.reserve(); });
  if (line.shape != nullptr && !ask_pools(*line.shape)) {
    nodes_.let_go(line);
    return false;
  }
  const Time started = now_ - age;
  if (line.shape != nullptr) {
    for_each_limit(line, [&](Limit& limit) { limit.take(*line.shape, started); });
    add_held(line, 1);
  }
  job.line = &line;
  job.cost = entry.cost;
  job.billed = std::max(entry.estimate, age);
  job.rank.tie = entry.number;
  job.rank = running_rank(job, started);
  if (line.running == 0) line.size = size_of(line, nodes_.root());
  for (Node* node = &line; node != nullptr; node = node->parent) ++node->running;
  if (line.meter != nullptr) charge_adopted(job, age, paid);
  refresh(line);
  return true;
}

void Tree::finish(Job& job, Duration ran) {
  if (job.line->meter != nullptr) charge_end(job, std::max(ran, Duration{1}));
  end(job);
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
    for (Bucket& bucket : node->throttle->buckets) bucket.give_back();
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

Job* Tree::peek() {
  if (nodes_.features.drf && nodes_.features.shared_pools) look_for_resized_pools();
  search_.forget(now_);
  const Node* line = search_.next_line(nodes_.features.shared_pools);
  return line == nullptr ? nullptr : line->jobs.first();
}

[[gnu::always_inline]] inline bool Tree::start(Job& job) {
  Node& line = *job.line;
  if (saving_) nodes_.mark_unsaved(line);
  if (line.shape != nullptr && !take_resources(line)) return false;
  if (line.meter != nullptr) {
    if (job.billed <= Duration::zero())
      job.billed = Duration{line.meter->runtime.value_or(runtime_.value_or(first_guess.count()))};
    if (line.running == 0) line.size = size_of(line, nodes_.root());
  }

  if (line.is_charged) charge_start(job);
  if (line.shape != nullptr) for_each_limit(line, [&](Limit& limit) { count_pass(limit, line); });
  leave_line(job);
  for (Node* node = &line; node != nullptr; node = node->parent) {
    --node->waiting;
    ++node->running;
    ++node->started;
    if (node->parent != nullptr && node->parent->order != Order::fair_share) node->turn = nodes_.next_turn();
    if (node->throttle) take_token(*node->throttle);
  }
  job.rank = running_rank(job, now_);
  if (line.meter != nullptr) start_meter(job);
  refresh_served(line);
  if (line.is_charged) move_floors_after_start(line);
  return true;
}

// Returns false if a shared pool refuses, as another thread may have emptied it since the search read it.
bool Tree::take_resources(Node& line) {
  const Shape& shape = *line.shape;
  for_each_limit(line, [&](Limit& limit) {
    search_.head_of(limit);
    limit.reserve();
  });
  if (!ask_pools(shape)) {
    shape.refused_in = search_.pick;
    return false;
  }
  for_each_limit(line, [&](Limit& limit) { limit.take(shape, now_); });
  add_held(line, 1);
  return true;
}

void Tree::count_pass(Limit& limit, Node& passer) {
  Node* head = limit.head;
  const Backfill& backfill = limit.backfill();
  if (head == &passer || backfill.mode != Backfill::Mode::bounded) return;
  if (std::exchange(head->passed_in, search_.epoch()) != search_.epoch()) ++head->passed;

  const Node* owner = limit.owner();
  const auto lead = [&] {
    return (child_toward(*owner, passer).account.usage - child_toward(*owner, *head).account.usage).value();
  };
  if (head->passed >= backfill.max_bypass ||
      (owner != nullptr && owner->fair_share && lead() >= backfill.max_lead)) {
    limit.overdue = head;
  }
}

inline void Tree::leave_line(Job& job) {
  Node& line = *job.line;
  if (line.shape != nullptr && line.jobs.first() == &job) {
    line.passed = 0;
    for_each_limit(line, [&](Limit& limit) {
      if (limit.overdue == &line) limit.overdue = nullptr;
    });
  }
  line.jobs.erase(job);
}

inline void Tree::end(Job& job) {
  Node& line = *job.line;
  if (line.shape != nullptr) {
    for_each_limit(line, [&](Limit& limit) { limit.give_back(*line.shape, job.started()); });
    add_held(line, -1);
  }
  for (Node* node = &line; node != nullptr; node = node->parent) --node->running;
  if (line.counts_matter) refresh(line);
  nodes_.let_go(line);
}

// Updates each node from `from` upwards: it enters its parent's ready set, moves to its new rank there, or
// leaves it. This is why a blocked child costs a pick nothing.
void Tree::refresh(Node& from) {
  for (Node* node = &from; node->parent != nullptr; node = node->parent) {
    Node& parent = *node->parent;
    if (node->throttle) refile(*node->throttle);
    if (!can_give(*node)) {
      if (!node->is_ready()) continue;
      parent.ready.erase(*node);
      node->state = Node::State::in_use;
      if (parent.fair_share) parent.fair_share->leave(node->account);
      continue;
    }
    if (parent.ready.is_summarised() && !node->is_line) update_needs(*node);
    if (node->is_ready()) {
      parent.ready.rerank(*node, rank_of(*node));
      continue;
    }
    if (parent.fair_share) {
      floors_.join(*node);
    } else {
      node->turn = nodes_.next_turn();
    }
    parent.ready.insert(*node, rank_of(*node));
    node->state = Node::State::ready;
  }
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

inline bool Tree::can_give(Node& node) {
  if (node.waiting == 0 || !node.is_open()) return false;
  if (node.is_line) return true;
  if (!node.limit) return !node.ready.empty();
  search_.forget(now_);
  return search_.offer_of(node) != nullptr;
}

// With backfill off, only the head's needs count, unless easy backfill can change the head as time passes.
void Tree::update_needs(Node& node) {
  const auto set = [&](const Needs& needs) {
    if (needs == node.needs) return;
    node.needs = needs;
    if (node.is_ready()) node.parent->ready.resummarise(&node);
  };
  if (node.limit && node.limit->backfill().mode == Backfill::Mode::off && !nodes_.features.easy) {
    set(Needs{shape_of(*search_.head_of(*node.limit))});
  } else if (node.limit) {
    set(node.ready.root()->subtree_needs.only(
        [&](const Shape* shape) { return node.limit->has_room_for(*shape); }));
  } else if (node.ready.is_summarised()) {
    set(node.ready.root()->subtree_needs);
  }
}

void Tree::look_for_resized_pools() {
  bool resized = false;
  nodes_.for_each_shared_pool([&](Limit& pool) {
    pool.read_pool();
    resized = pool.was_resized() || resized;
  });
  if (resized) reweigh(nodes_.root());
}

// Re-ranks the children of drf nodes, since resizing a pool changes the fraction that each one holds.
void Tree::reweigh(const Node& resized) {
  if (!resized.has_drf) return;
  nodes_.for_each([&](Node& node) {
    if (node.running > 0 && node.parent != nullptr && node.parent->order == Order::drf && node.is_ready()) {
      node.parent->ready.rerank(node, rank_of(node));
    }
  });
  std::vector<std::pair<Path, Node*>> parents;
  nodes_.for_each([&](Node& node) {
    if (node.running > 0 && node.order == Order::drf && node.is_at_or_below(resized))
      parents.emplace_back(path_of(node), &node);
  });
  std::ranges::sort(parents, {},
                    [](const auto& parent) { return std::tie(parent.first, parent.second->level); });
  for (const auto& [path, node] : parents) refresh(*node);
}

}  // namespace fairfeed::core
