// The Tree's calls that explain why a job waits, and report the state of each node.
#include <algorithm>
#include <cassert>
#include <cmath>
#include <string>

#include "core/orders.h"
#include "core/tree.h"

namespace fairfeed::core {
namespace {

using Kind = Reason::Kind;

Diagnosis at(const Node& node, Kind kind, const std::string& text, Job* ahead = nullptr) {
  return {{kind, path_of(node), text}, ahead};
}

std::string name_of(const Node& node) { return describe(path_of(node)); }
std::string rounded(double value) { return shown(std::round(value * 1'000) / 1'000); }

// Returns the node to name in a message about `limit`: its owner, or the innermost user of a shared pool.
const Node& node_of(const Limit& limit, const Node& line) {
  const auto names_it = [&](const Node& node) {
    return &node == limit.owner() ||
           std::ranges::any_of(node.pools, [&](const auto& pool) { return pool.get() == &limit; });
  };
  const Node* node = &line;
  while (!names_it(*node)) node = node->parent;
  return *node;
}

std::string shortage(const Limit& limit, const Shape& shape, const Shapes& shapes) {
  const auto& stocks = limit.stocks();
  const auto lacking =
      std::ranges::find_if(stocks, [&](auto& stock) { return shape[stock.id] > stock.free(); });
  return "has " + shown(from_amount(lacking->free())) + " of " + shown(from_amount(lacking->capacity)) + " " +
         shapes.name_of(lacking->id) + " free, and it needs " + shown(from_amount(shape[lacking->id]));
}

Resources demand_on(const Limit& limit, const Shape& shape, const Shapes& shapes) {
  Resources demand;
  for (const Limit::Stock& stock : limit.stocks()) {
    if (shape[stock.id] > 0) demand.set(shapes.name_of(stock.id), from_amount(shape[stock.id]));
  }
  return demand;
}

std::string why_ahead(const Node& own, const Node& other) {
  const std::string key = '"' + other.key + '"';
  switch (own.parent->order) {
    case Order::partitioned:
      return other.level > own.level ? key + " is of a higher level" : "it is the turn of " + key;
    case Order::fair_share:
      if (other.account.has_a_pass()) return key + " is a newcomer";
      if (other.account.is_lagging) return key + " was passed over, and is owed a turn";
      if (other.memory && own.account.usage < other.account.usage)
        return key + " is ahead, as its next task is smaller or older, or its recent usage is lower";
      if (own.account.usage == other.account.usage) return key + " has had as much, and came first";
      return key + " is ahead, with a usage of " + rounded(other.account.usage.value()) + " against " +
             rounded(own.account.usage.value());
    case Order::drf:
      return key + " is ahead, holding " + rounded(dominant_share(other)) + " for its share against " +
             rounded(dominant_share(own));
    case Order::ranked:
    case Order::fifo: break;
  }
  return key + " is ranked ahead";
}

std::string why_ahead(const Job& own, const Job& other) {
  if (other.rank.high < own.rank.high) return "a task of a higher priority is ahead";
  if (own.line->balance && !own.line->parent->rule->sort_key)
    return other.number() < own.number() ? "an older task is ahead" : "a smaller task is ahead";
  return other.rank.low < own.rank.low ? "a task with a lower key is ahead" : "an older task is ahead";
}

// Explains why `next` goes before `job`, at the node where their paths diverge.
Diagnosis behind(const Job& job, Job& next) {
  for (const Node* own = job.line; own->parent != nullptr && job.line != next.line; own = own->parent) {
    for (const Node* other = next.line; other->parent != nullptr; other = other->parent) {
      if (other->parent != own->parent) continue;
      const Node& node = *own->parent;
      const std::string why = node.order == Order::fifo ? why_ahead(job, next) : why_ahead(*own, *other);
      return at(node, Kind::behind, "at " + name_of(node) + ", " + why, &next);
    }
  }
  return at(*job.line, Kind::behind, "at " + name_of(*job.line) + ", " + why_ahead(job, next), &next);
}

}  // namespace

Diagnosis Tree::explain(const Job& waiting, const Resources* room) {
  ++search_.pick;
  Job* next = room != nullptr ? peek_for(*room) : peek();
  if (next == &waiting || std::ranges::count(promises_, waiting.line, &Promise::line) > 0)
    return at(*waiting.line, Kind::next, "it is next");
  if (std::optional<Diagnosis> gate = gate_holding(waiting)) return *gate;
  if (next != nullptr) return behind(waiting, *next);
  return at(*waiting.line, Kind::limit, "it waits for a running task to end");
}

std::optional<Diagnosis> Tree::gate_holding(const Job& job) {
  assert(job.line != nullptr);
  const Node& line = *job.line;
  for (const Node* node = &line; node != nullptr; node = node->parent) {
    if (node->paused) return at(*node, Kind::paused, name_of(*node) + " is paused");
  }
  for (const Node* node = &line; node != nullptr; node = node->parent) {
    if (node->is_open()) continue;
    if (const std::size_t most = node->throttle->max_running; node->running >= most)
      return at(*node, Kind::limit,
                name_of(*node) + " is at its cap of " + std::to_string(most) + " running at once");
    const Time until{Duration{node->throttle->rank.high}};
    const std::string wait = rounded(std::chrono::duration<double>(until - now_).count());
    Diagnosis found =
        at(*node, Kind::rate, name_of(*node) + " is at its rate limit for another " + wait + " s");
    found.reason.until = until;
    return found;
  }

  for (const Node* node = line.parent; node != nullptr; node = node->parent) {
    for (const Budget& budget : node->rule->budgets) {
      const std::optional<Time> until = budgets_.spent_until(path_of(*node), budget.resource);
      if (!until || demand_under(*node, budget, line) == 0) continue;
      Diagnosis spent =
          at(*node, Kind::limit,
             "the budget of " + name_of(*node) + " is spent: " + rounded(budget.seconds / 3'600) +
                 " hours of " + budget.resource + " in " +
                 rounded(std::chrono::duration<double, std::ratio<86'400>>{budget.period}.count()) + " days");
      spent.reason.until = until;
      return spent;
    }
  }

  std::optional<Diagnosis> found;
  for_each_limit(line, [&](Limit& limit) {
    if (found || search_.lets_through(limit, line)) return;
    const Node& node = node_of(limit, line);
    const std::string gate =
        (limit.pool() != nullptr ? "the shared pool at " : "the limit at ") + name_of(node);
    if (!search_.has_room(limit, shape_of(line))) {
      found = at(node, Kind::limit, gate + " " + shortage(limit, shape_of(line), nodes_.shapes()));
    } else if (const Node* head = search_.head_of(limit)) {
      found = at(node, Kind::set_aside,
                 gate + " is keeping its room for a task of " + name_of(*head) + " that needs " +
                     to_string(demand_on(limit, shape_of(*head), nodes_.shapes())),
                 head->jobs.first());
    }
  });
  return found;
}

std::optional<Duration> Tree::learned_runtime(const void* task, const Outlook& outlook) {
  const Destination to = route(task, outlook);
  return learns(to.node()) ? std::optional{balance_.learned_runtime(to.node())} : std::nullopt;
}

std::vector<Job*> Tree::waiting_at(const Path& path) const {
  std::vector<Job*> jobs;
  for (Node* top : nodes_.at(path)) {
    const auto add = [&](const Node& node) {
      if (node.jobs.empty() || !node.is_at_or_below(*top)) return;
      for (Job* job = node.jobs.first(); job != nullptr; job = RankedSet<Job>::after(*job))
        jobs.push_back(job);
    };
    if (top->waiting > 0) top->is_line ? add(*top) : nodes_.for_each(add);
  }
  std::ranges::sort(jobs, {}, &Job::number);
  return jobs;
}

std::vector<NodeState> Tree::snapshot() const {
  std::vector<NodeState> states;
  nodes_.for_each([&](const Node& node) {
    if (node.rule) states.push_back(state_of(node));
  });
  std::ranges::sort(states, {}, &NodeState::path);
  return states;
}

NodeState Tree::state_of(const Node& node) const {
  NodeState state{.path = path_of(node),
                  .waiting = node.waiting,
                  .running = node.running,
                  .share = node.account.share.value(),
                  .paused = node.paused};
  for (ResourceId id = 0; id < node.held.size(); ++id) {
    if (node.held[id] != 0) state.held.set(nodes_.shapes().name_of(id), from_amount(node.held[id]));
  }
  const Order above = node.parent != nullptr ? node.parent->order : Order::fifo;
  if (above == Order::fair_share) state.usage = node.account.usage.value();
  if (above == Order::drf) state.usage = dominant_share(node);
  if (!node.limit) return state;
  for (const Limit::Stock& stock : node.limit->stocks()) {
    state.limit.set(nodes_.shapes().name_of(stock.id), from_amount(stock.capacity));
  }
  return state;
}

std::pair<std::vector<NodeState>, std::size_t> Tree::children_of(const Path& path, std::size_t most) const {
  const std::vector<Node*> parents = nodes_.at(path);
  std::vector<const Node*> children;
  nodes_.for_each([&](const Node& node) {
    if (node.rule && std::ranges::find(parents, node.parent) != parents.end()) children.push_back(&node);
  });
  const std::span first = std::span{children}.first(std::min(most, children.size()));
  std::ranges::partial_sort(children, children.begin() + std::ssize(first), {}, [](const Node* node) {
    return std::tuple{node->running == 0, node->waiting == 0, std::string_view{node->key}};
  });
  std::vector<NodeState> states;
  for (const Node* child : first) states.push_back(state_of(*child));
  return {states, children.size()};
}

Tree::Vacancies Tree::vacancies_for(const Job& waiting) const {
  const Shape& shape = shape_of(*waiting.line);
  std::vector<const Limit*> limits{shape.pools.begin(), shape.pools.end()};
  const bool may_borrow = shape.may_borrow && preemption_.can_lend();
  for (const Node* node = waiting.line; node != nullptr; node = node->parent) {
    if (node->limit && !(may_borrow && node->limit->lends())) limits.push_back(node->limit.get());
  }
  Vacancies all;
  for (const Limit* limit : limits) {
    for (const Limit::Stock& stock : limit->stocks()) {
      const Amount need = shape[stock.id];
      if (need == 0) continue;
      Amount& count = all.try_emplace(limit, stock.free() / need).first->second;
      count = std::min(count, stock.free() / need);
    }
  }
  return all;
}

}  // namespace fairfeed::core
