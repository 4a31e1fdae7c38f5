#include "support/model.h"

#include <algorithm>
#include <limits>
#include <tuple>

// NOLINTBEGIN(misc-no-recursion)
namespace fairfeed::model {
namespace {

using core::Usage;

bool fits(Amounts demand, Amounts room) {
  return demand[0] <= std::max(room[0], 0) && demand[1] <= std::max(room[1], 0);
}
Amounts operator+(Amounts a, Amounts b) { return {a[0] + b[0], a[1] + b[1]}; }
Amounts operator-(Amounts a, Amounts b) { return {a[0] - b[0], a[1] - b[1]}; }

template <class Range, class Item>
bool has(const Range& range, const Item& item) {
  return std::find(range.begin(), range.end(), item) != range.end();
}

}  // namespace

Model::Model(const Plan& plan, const std::vector<Pool>& shared) {
  root_ = make(plan, nullptr, "");
  for (const Pool& pool : shared) shared_.push_back({pool});
}

bool Model::put(const Task& task) {
  Job made{task};
  Node* node = root_.get();
  for (std::size_t depth = 0; !node->plan->children.empty(); ++depth) {
    const char key = task.keys.at(depth);
    std::unique_ptr<Node>& child = node->children[key];
    if (!child)
      child = make(node->plan->children.at(static_cast<std::size_t>(key - 'a')), node, node->path + key);
    node = child.get();
  }
  std::set<Gate*> pools;
  for (made.leaf = node; node != nullptr; node = node->parent) {
    if (node->gate) made.gates.push_back(&*node->gate);
    if (node->plan->shared) pools.insert(&shared_.at(*node->plan->shared));
  }
  made.gates.insert(made.gates.end(), pools.begin(), pools.end());
  const bool easy =
      std::ranges::any_of(made.gates, [](Gate* gate) { return gate->backfill.mode == Backfill::Mode::easy; });
  if (made.gates.empty()) made.demand = {};
  made.line = {made.leaf, made.demand, easy ? task.estimate : 0};
  made.age = ++turns_;

  const bool possible =
      std::ranges::all_of(made.gates, [&](Gate* gate) { return fits(task.demand, gate->capacity); });
  if (possible) refresh(jobs_.emplace_back(made).leaf);
  forget_idle(*root_);
  return possible;
}

void Model::remove(int id) {
  leave_line(job(id));
  finish(id);
}

void Model::reprioritize(int id, int priority) {
  job(id).priority = priority;
  refresh(job(id).leaf);
}

std::optional<int> Model::next() {
  if (paused_.contains("") || root_->emptied) return std::nullopt;
  std::map<Gate*, Job*> heads;
  Jobs offered = offers(*root_);
  for (Gate& pool : shared_) {
    heads[&pool] = head(pool, offered);
    offered = through(pool, offered);
  }
  if (offered.empty()) return std::nullopt;
  Job& next = *offered.front();
  for (Gate* gate : next.gates) {
    if (gate->owner != nullptr) heads[gate] = head(*gate, in_order(*gate->owner));
  }
  start(next, heads);
  return next.id;
}

void Model::finish(int id) {
  Node* leaf = job(id).leaf;
  jobs_.remove_if([&](const Job& other) { return other.id == id; });
  refresh(leaf);
  forget_idle(*root_);
}

void Model::advance(int seconds) {
  now_ += seconds;
  std::map<std::pair<int, int>, Node*> due;
  for (Node* node : all_nodes()) {
    const int token_at = node->full_at - (node->plan->tokens - 1) * node->plan->token_every;
    if (node->emptied && token_at <= now_) due[{token_at, *node->emptied}] = node;
  }
  for (const auto& [when, node] : due) {
    node->emptied.reset();
    refresh(node);
  }
  forget_idle(*root_);
}

void Model::set_share(const std::string& path, double share) {
  for (Node* node : all_nodes()) {
    if (node->path == path && share_of(*node) < core::Share{share} &&
        node->parent->plan->order == Order::fair_share) {
      Usage level = node->parent->floor;
      const std::vector<Node*> ready = ready_children(*node->parent);
      const auto first = std::ranges::find(ready, false, &Node::lagging);
      if (first != ready.end()) level = std::max(level, (*first)->usage);
      const double factor = static_cast<double>(share_of(*node).millionths()) /
                            static_cast<double>(core::Share{share}.millionths());
      if (level < node->usage) node->usage = level + Usage::near((node->usage - level).value() * factor);
    }
    if (node->path == path && share_of(*node) != core::Share{share}) node->carry = 0;
    if (node->path == path && node->ready) node->parent->ceiling = {};
  }
  shares_[path] = share;
  refresh_at(path);
}

void Model::set_limit(const std::string& path, Amounts capacity) {
  limits_[path] = capacity;
  for (Node* node : all_nodes()) {
    if (node->path == path) node->gate.value().capacity = capacity;
  }
  refresh_drf_nodes(path);
  refresh_at(path);
}

void Model::set_paused(const std::string& path, bool paused) {
  paused_.erase(path);
  if (paused) paused_.insert(path);
  refresh_at(path);
}

void Model::resize_shared(std::size_t pool, Amounts capacity) {
  if (std::exchange(shared_.at(pool).capacity, capacity) != capacity) refresh_drf_nodes("");
}

std::map<std::string, std::pair<std::size_t, std::size_t>> Model::counts() const {
  std::map<std::string, std::pair<std::size_t, std::size_t>> all;
  for (const Node* node : all_nodes())
    all[node->path] = {count_under(*node, false), count_under(*node, true)};
  return all;
}

bool Model::is_within_limits(int id) const {
  const Job& running = *std::ranges::find(jobs_, id, &Job::id);
  return std::ranges::all_of(running.gates, [&](const Gate* gate) {
    const auto within = [&](std::size_t i) {
      return running.demand.at(i) == 0 || used(*gate).at(i) <= gate->capacity.at(i);
    };
    return within(0) && within(1);
  });
}

std::unique_ptr<Model::Node> Model::make(const Plan& plan, Node* parent, const std::string& path) {
  auto node = std::make_unique<Node>(Node{.plan = &plan, .parent = parent, .path = path, .turn = ++turns_});
  if (parent != nullptr) node->usage = parent->floor;
  if (plan.limit) node->gate = Gate{*plan.limit, node.get()};
  if (plan.limit && limits_.contains(path)) node->gate->capacity = limits_.at(path);
  return node;
}

Model::Job& Model::job(int id) { return *std::ranges::find(jobs_, id, &Job::id); }

std::vector<Model::Node*> Model::all_nodes() const {
  std::vector<Node*> nodes{root_.get()};
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const auto& [key, child] : nodes[i]->children) nodes.push_back(child.get());
  }
  std::ranges::sort(nodes, {}, &Node::path);
  return nodes;
}

core::Share Model::share_of(const Node& node) const {
  if (shares_.contains(node.path)) return core::Share{shares_.at(node.path)};
  const auto& shares = node.parent->plan->sharing.shares;
  const auto found = shares.find({node.path.back()});
  return core::Share{found == shares.end() ? 1 : found->second};
}

Amounts Model::used(const Gate& gate) const {
  Amounts sum{};
  for (const Job& other : jobs_) {
    if (other.started && has(other.gates, &gate)) sum = sum + other.demand;
  }
  return sum;
}

double Model::dominant_share(const Node& node) const {
  Amounts held{};
  for (const Job& other : jobs_) {
    if (other.started && other.leaf->path.starts_with(node.path)) held = held + other.demand;
  }
  std::optional<double> largest;
  const auto weigh = [&](const Gate& gate) {
    for (const std::size_t i : {0U, 1U}) {
      const double part = gate.capacity.at(i) == 0 ? 0 : 1.0 * held.at(i) / gate.capacity.at(i);
      largest = std::max(largest.value_or(0), part);
    }
  };
  for (const Node* above = node.parent; above != nullptr; above = above->parent) {
    if (above->gate) weigh(*above->gate);
    if (above->plan->shared) weigh(shared_.at(*above->plan->shared));
  }
  return largest.value_or(count_under(node, true)) / share_of(node).value();
}

std::size_t Model::count_under(const Node& node, bool running) const {
  return static_cast<std::size_t>(std::ranges::count_if(jobs_, [&](const Job& other) {
    return other.started.has_value() == running && other.leaf->path.starts_with(node.path);
  }));
}

int Model::level_of(const Node& node) {
  return node.parent->plan->levels.at(static_cast<std::size_t>(node.path.back() - 'a'));
}

// The jobs that the gates below the node let through, in its order.
Model::Jobs Model::in_order(const Node& node) {
  const Order order = node.plan->order;
  Jobs list;
  for (Job& other : jobs_) {
    if (!other.started && other.leaf == &node) list.push_back(&other);
  }
  std::ranges::sort(list, {}, [&](const Job* other) {
    return std::tuple{-other->priority, order == Order::ordered_by ? other->sort : 0, other->age};
  });

  for (Node* child : ready_children(node)) std::ranges::copy(offers(*child), std::back_inserter(list));
  return list;
}

std::vector<Model::Node*> Model::ready_children(const Node& node) const {
  const Order order = node.plan->order;
  std::vector<Node*> ready;
  for (const auto& [key, child] : node.children) {
    if (child->ready) ready.push_back(child.get());
  }
  std::ranges::sort(ready, {}, [&](const Node* child) {
    const Usage usage = child->lagging ? child->lagging_usage : child->usage;
    return std::tuple{-level_of(*child),
                      !child->lagging,
                      order == Order::fair_share ? usage : Usage{},
                      order == Order::drf ? dominant_share(*child) : 0,
                      order == Order::least_started ? child->started : 0,
                      child->turn};
  });
  return ready;
}

Model::Jobs Model::offers(Node& node) {
  return node.gate ? through(*node.gate, in_order(node)) : in_order(node);
}

Model::Jobs Model::through(const Gate& gate, const Jobs& offered) {
  const Job* first = head(gate, offered);
  Jobs list = offered;
  std::erase_if(list, [&](const Job* other) {
    if (!has(other->gates, &gate)) return false;
    if (first == nullptr || !fits(other->demand, gate.capacity - used(gate))) return true;
    return other != first && !may_pass(gate, *other, *first);
  });
  return list;
}

Model::Job* Model::head(const Gate& gate, const Jobs& offered) {
  const auto eligible = [&](const Job* other) {
    return has(other->gates, &gate) && fits(other->demand, gate.capacity);
  };
  if (gate.overdue) {
    Job* overdue = front_of(*gate.overdue);
    if (has(offered, overdue) && eligible(overdue) && !is_outranked(*overdue, gate.owner)) return overdue;
  }
  const auto found = std::ranges::find_if(offered, eligible);
  return found == offered.end() ? nullptr : *found;
}

Model::Job* Model::front_of(const Line& line) {
  const Jobs list = in_order(*std::get<0>(line));
  return *std::ranges::find(list, line, &Job::line);
}

bool Model::is_outranked(const Job& head, const Node* top) {
  if (in_order(*head.leaf).front()->priority > head.priority) return true;
  for (const Node* node = head.leaf; node != top && node->parent != nullptr; node = node->parent) {
    for (const auto& [key, sibling] : node->parent->children) {
      if (sibling->ready && level_of(*sibling) > level_of(*node)) return true;
    }
  }
  return false;
}

bool Model::may_pass(const Gate& gate, const Job& passer, const Job& head) {
  if (gate.backfill.mode == Backfill::Mode::off) return false;
  const Amounts free = gate.capacity - used(gate);
  if (gate.backfill.mode == Backfill::Mode::bounded) {
    const bool overdue = gate.overdue == head.line || passed_[head.line] >= gate.backfill.max_bypass;
    for (const Node* node = head.leaf; overdue && node != gate.owner && node->parent != nullptr;
         node = node->parent) {
      if (node->plan->token_every > 0 && passer.leaf->path.starts_with(node->path)) return false;
    }
    return !overdue || fits(passer.demand, free - head.demand);
  }

  std::map<int, Amounts> freed;
  for (const Job& other : jobs_) {
    if (!other.started || !has(other.gates, &gate)) continue;
    Amounts& then = freed[*other.started + other.estimate];
    then = then + other.demand;
  }
  Amounts room = free;
  int head_starts = std::numeric_limits<int>::min();
  for (const auto& [when, amounts] : freed) {
    if (fits(head.demand, room)) break;
    room = room + amounts;
    head_starts = when;
  }
  return (passer.estimate > 0 && now_ + passer.estimate <= head_starts) ||
         fits(passer.demand, room - head.demand);
}

void Model::start(Job& next, const std::map<Gate*, Job*>& heads) {
  for (Node* node = next.leaf; node->parent != nullptr; node = node->parent) {
    if (node->parent->plan->order == Order::fair_share) charge(*node, cost_to(*node->parent, next));
  }
  for (Node* node = next.leaf; node != nullptr; node = node->parent) {
    ++node->started;
    if (const int every = node->plan->token_every; every > 0) {
      node->full_at = std::max(node->full_at, now_) + every;
      if (node->full_at - (node->plan->tokens - 1) * every > now_) node->emptied = ++turns_;
    }
    if (node->parent != nullptr && node->parent->plan->order != Order::fair_share) node->turn = ++turns_;
  }
  count_passes(next, heads);
  leave_line(next);
  next.started = now_;
  refresh(next.leaf);
  for (const Node* node = next.leaf; node->parent != nullptr; node = node->parent) {
    if (node->parent->plan->order == Order::fair_share) move_floor(*node, cost_to(*node->parent, next));
  }
  forget_idle(*root_);
}

void Model::count_passes(const Job& next, const std::map<Gate*, Job*>& heads) {
  std::set<Line> counted;
  for (Gate* gate : next.gates) {
    const Job& first = *heads.at(gate);
    if (&first == &next || gate->backfill.mode != Backfill::Mode::bounded) continue;
    if (counted.insert(first.line).second) ++passed_[first.line];
    const auto usage_of = [&](const Job& other) {
      return gate->owner->children.at(other.keys.at(gate->owner->path.size()))->usage;
    };
    const bool led = gate->owner != nullptr && gate->owner->plan->order == Order::fair_share &&
                     (usage_of(next) - usage_of(first)).value() >= gate->backfill.max_lead;
    if (led || passed_[first.line] >= gate->backfill.max_bypass) gate->overdue = first.line;
  }
}

void Model::leave_line(const Job& leaving) {
  if (front_of(leaving.line) != &leaving) return;
  passed_.erase(leaving.line);
  for (Gate* gate : leaving.gates) {
    if (gate->overdue == leaving.line) gate->overdue.reset();
  }
}

core::Cost Model::cost_to(const Node& parent, const Task& task) {
  return core::Cost{parent.plan->sharing.charge == Charge::cost ? task.cost : 1.0};
}

// The next job is taken to be the first in the order, whatever the limits on the way say.
Usage Model::after_next_job(const Node& child) {
  const Node* leaf = &child;
  while (!leaf->plan->children.empty()) leaf = ready_children(*leaf).front();
  const core::Cost cost = cost_to(*child.parent, *in_order(*leaf).front());
  return child.usage + Usage::ratio(cost.millionths(), share_of(child).millionths());
}

// A child's job takes it at least to the floor.
void Model::charge(Node& child, core::Cost cost) {
  Node& parent = *child.parent;
  const std::vector<Node*> ready = ready_children(parent);
  parent.passed_over = {ready.begin(), std::ranges::find(ready, &child)};
  const Usage step = Usage::ratio(cost.millionths(), share_of(child).millionths());
  if (std::exchange(child.lagging, false)) {
    parent.lagging_floor = std::max(parent.lagging_floor, child.lagging_usage);
    child.lagging_usage = parent.lagging_floor + step;
  }
  if (!(parent.floor < child.usage + step)) {
    child.usage = parent.floor - step;
    child.carry = 0;
    child.turn = ++turns_;
  }
  child.usage.add(cost, share_of(child), child.carry);
}

void Model::move_floor(const Node& charged, core::Cost cost) {
  Node& parent = *charged.parent;
  parent.mean_cost.add(cost.millionths());
  core::Int128 shares = charged.ready ? 0 : share_of(charged).millionths();
  std::vector<Node*> competing;
  std::vector<Node*> passed_over;
  for (Node* child : ready_children(parent)) {
    if (child->lagging) continue;
    shares += share_of(*child).millionths();
    (parent.passed_over.contains(child) ? passed_over : competing).push_back(child);
  }
  const Usage least = competing.empty() ? charged.usage : std::min(charged.usage, competing.front()->usage);
  double largest = 1;
  for (const auto& [key, share] : parent.plan->sharing.shares) largest = std::max(largest, share);
  for (const auto& [path, share] : shares_) {
    if (path.substr(0, path.size() - 1) == parent.path) largest = std::max(largest, share);
  }
  const Usage credit = Usage::ratio(core::Int128{parent.plan->sharing.burst} * parent.mean_cost.value_or(0),
                                    core::Share{largest}.millionths());
  Usage floor = std::max(parent.floor + Usage::ratio(core::Int128{cost.millionths()} * 15, shares * 16),
                         least - credit);

  // The ceiling is kept until every competing child has reached it.
  if (charged.ready) parent.ceiling = std::min(parent.ceiling, after_next_job(charged));
  if (!competing.empty() && competing.front()->usage < floor) {
    if (!(competing.front()->usage < parent.ceiling)) {
      parent.ceiling = after_next_job(*competing.front());
      for (const Node* child : competing) parent.ceiling = std::min(parent.ceiling, after_next_job(*child));
    }
    floor = std::min(floor, parent.ceiling - Usage{1});
  }
  parent.floor = std::max(parent.floor, floor);

  std::erase_if(passed_over, [&](const Node* child) { return !(child->usage < parent.floor); });
  for (Node* child : passed_over) {
    child->lagging = true;
    child->lagging_usage = std::max(child->lagging_usage, parent.lagging_floor);
    child->turn = ++turns_;
  }
  if (!passed_over.empty()) refresh(&parent);
}

void Model::join(Node& child) {
  Node& parent = *child.parent;
  if (child.usage < parent.floor) {
    child.usage = parent.floor;
    child.carry = 0;
    child.turn = ++turns_;
  }
  parent.ceiling = std::min(parent.ceiling, after_next_job(child));
}

// A node that becomes able to give a job joins the back of the round, or is lifted to the floor.
void Model::refresh(Node* from) {
  for (Node* node = from; node->parent != nullptr; node = node->parent) {
    const bool ready = !paused_.contains(node->path) && !node->emptied && !offers(*node).empty();
    node->lagging = node->lagging && ready;
    if (std::exchange(node->ready, ready) || !ready) continue;
    if (node->parent->plan->order != Order::fair_share) {
      node->turn = ++turns_;
    } else {
      join(*node);
    }
  }
}

void Model::refresh_at(const std::string& path) {
  for (Node* node : all_nodes()) {
    if (node->path == path) refresh(node);
  }
}

void Model::refresh_drf_nodes(const std::string& under) {
  for (Node* node : all_nodes()) {
    if (node->plan->order == Order::drf && node->path.starts_with(under) && count_under(*node, true) > 0)
      refresh(node);
  }
}

// True if the node has no job and no bucket to refill, at or below it.
bool Model::forget_idle(Node& node) {
  bool idle = node.full_at <= now_ && count_under(node, false) + count_under(node, true) == 0;
  for (auto child = node.children.begin(); child != node.children.end();) {
    const bool child_idle = forget_idle(*child->second);
    idle = idle && child_idle;
    const bool in_debt = node.plan->order == Order::fair_share && node.floor < child->second->usage;
    child = child_idle && !in_debt ? node.children.erase(child) : std::next(child);
  }
  return idle;
}

}  // namespace fairfeed::model
// NOLINTEND(misc-no-recursion)
