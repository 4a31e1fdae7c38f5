#include "core/nodes.h"

#include <algorithm>
#include <utility>

#include "core/limits.h"

namespace fairfeed::core {
namespace {

// Makes the ready sets above `leaf` keep track of their Needs, but only where a limit or a worker's free
// resources can refuse a job. A search has no use for them elsewhere.
void summarise_above(Node& leaf, bool takers) {
  const Node* top = nullptr;
  bool shared = takers;
  for (const Node* node = &leaf; node != nullptr; node = node->parent) {
    shared = shared || !node->pools.empty();
    if (shared || node->limit) top = node;
  }
  for (Node* node = &leaf; top != nullptr && node != top->parent; node = node->parent)
    node->ready.summarise();
}

void give_backlog(Node& node, bool is_bounded) {
  if (!is_bounded) return node.backlog.reset();
  if (!node.backlog) node.backlog = std::make_unique<Backlog>(Backlog{.node = &node});
}

Shape* shape_as_routed(const Node& line) { return line.balance ? line.balance->asked : line.shape; }

std::unique_ptr<LineState> state_for(Node& line, const Node& leaf, const Shape& shape,
                                     const Outlook& outlook) {
  auto state = std::make_unique<LineState>(
      LineState{.line = &line,
                .outlook = outlook,
                .kind = mix(outlook.kind, static_cast<std::uint64_t>(outlook.estimate.count()))});
  for (const Amount amount : shape.demand)
    state->kind = mix(state->kind + 1, static_cast<std::uint64_t>(amount));
  if (!shape.handler.empty()) state->kind = mix(state->kind, shape.handler);
  for (const Node* node = leaf.parent; node != nullptr && state->aging == Duration::zero();
       node = node->parent)
    state->aging = node->rule->balancing.aging;
  state->learns = leaf.meter != nullptr && leaf.meter->parent->rule->balancing.learns;
  return state;
}

}  // namespace

Nodes::Nodes(const RulePtr& policy, std::function<void()> wake, std::optional<Backfill> takers)
    : listener_(std::move(wake)) {
  features.takers = takers.has_value();
  features.backfills_machines = takers && takers->mode == Backfill::Mode::easy;
  features.clock = features.backfills_machines;
  spares_.reserve(limits::spare_nodes);
  root_ = blank(policy);
  inherit(*root_);
  root_->state = Node::State::in_use;
  root_->holds = 1;
}

Nodes::~Nodes() {
  while (Node* node = idle_.first()) evict(*node);
  table_.for_each([](Node& node) { delete &node; });
}

Node& Nodes::hold_line(Node& leaf, const Shape& shape, const Outlook& outlook) {
  // Most jobs are like the first that their leaf has waiting, and then no table need be searched.
  if (Node* first = leaf.ready.first(); first != nullptr && *shape_as_routed(*first) == shape &&
                                        (!first->balance || first->balance->outlook == outlook))
    return hold(*first);

  const auto release = [this](Shape* used) { shapes_.release(*used); };
  std::unique_ptr<Shape, decltype(release)> kept{&shapes_.use(shape), release};
  std::uint64_t long_hash = mix(reinterpret_cast<std::uintptr_t>(&leaf), kept->hash);
  if (leaf.is_balanced) {
    long_hash = mix(mix(long_hash, outlook.kind),
                    static_cast<std::uint64_t>((outlook.estimate - outlook.timeout).count()));
  }
  const auto hash = static_cast<std::uint32_t>(long_hash);
  Node* line = table_.find(hash, [&](const Node& node) {
    return node.parent == &leaf && shape_as_routed(node) == kept.get() &&
           (!node.balance || node.balance->outlook == outlook);
  });
  if (line != nullptr) return hold(*line);

  for (Node* node = &leaf; node != nullptr; node = node->parent) {
    if (node->held.size() < shape.demand.size()) node->held.resize(shape.demand.size());
  }
  std::unique_ptr<Node> made = blank(nullptr);
  made->parent = &leaf;
  made->is_line = true;
  made->is_charged = leaf.is_charged;
  made->counts_matter = true;
  made->meter = leaf.meter;
  made->needs = Needs{*kept};
  give_backlog(*made, leaf.backlog != nullptr);
  if (leaf.is_balanced) {
    made->balance = state_for(*made, leaf, shape, outlook);
    made->balance->asked = &shapes_.use(shape);
  }
  made->shape = kept.release();
  return hold(enrol(std::move(made), hash));
}

std::vector<Node*> Nodes::at(std::span<const std::string> path) const {
  std::vector<Node*> found{root_.get()};
  for (const std::string& key : path) {
    for (const Node* parent : std::exchange(found, {})) {
      table_.find(hash_of(*parent, key), [&](Node& node) {
        if (node.parent == parent && node.rule && node.key == key) found.push_back(&node);
        return false;
      });
    }
  }
  std::ranges::sort(found, {}, &Node::turn);  // for determinism: the table's order depends on addresses
  return found;
}

void Nodes::for_each(const std::function<void(Node&)>& visit) const {
  visit(*root_);
  table_.for_each([&](Node& node) {
    if (node.state != Node::State::idle) visit(node);
  });
}

void Nodes::for_each_shared_pool(const std::function<void(Limit&)>& visit) const {
  for (const auto& [pool, gate] : shared_) {
    if (const std::shared_ptr<Limit> limit = gate.lock()) visit(*limit);
  }
}

void Nodes::configure(Node& node) {
  const Overrides* overrides = overrides_of(node);
  node.paused = overrides != nullptr && overrides->paused;
  if (node.parent != nullptr) {
    node.account.share =
        overrides != nullptr && overrides->share ? *overrides->share : node.parent->rule->shares.of(node.key);
  }
  if (node.fair_share) node.fair_share->set_largest_share(largest_share_under(node));
  set_capacity(node);
  set_buckets(node);
}

void Nodes::set_capacity(Node& node) {
  if (!node.limit) return;
  node.limit->resize(node.rule->limit->capacity);
  const Overrides* overrides = overrides_of(node);
  if (overrides != nullptr && overrides->limit) node.limit->resize(*overrides->limit);
  if (overrides == nullptr) return;
  for (const std::string& resource : overrides->out_of_budget) node.limit->resize({{resource, 0}});
}

void Nodes::set_buckets(Node& node) {
  const Overrides* overrides = overrides_of(node);
  const std::span set = overrides != nullptr ? std::span{overrides->rates} : std::span<const Bucket>{};
  const std::size_t max_running = overrides != nullptr ? overrides->max_running : 0;
  if (!node.throttle && set.empty() && node.rule->buckets.empty() && max_running == 0) return;
  if (!node.throttle) node.throttle = std::make_unique<Throttle>(Throttle{.node = &node});
  node.throttle->max_running = max_running > 0 ? max_running : SIZE_MAX;
  std::vector<Bucket>& buckets = node.throttle->buckets;
  buckets.assign(set.begin(), set.end());
  for (const Bucket& bucket : node.rule->buckets) {
    if (std::ranges::count(set, bucket.counts_cost(), &Bucket::counts_cost) == 0) buckets.push_back(bucket);
  }
  features.clock = features.clock || !buckets.empty();
}

Share Nodes::largest_share_under(const Node& node) {
  const Overrides* overrides = overrides_of(node);
  const Share largest = node.rule->shares.largest();
  return overrides == nullptr || overrides->shares_below.empty()
             ? largest
             : std::max(largest, *overrides->shares_below.rbegin());
}

double Nodes::size_of(const Node& line) const {
  const Shape& shape = shape_of(line);
  const auto slots = static_cast<double>(fleet.slots);
  double size = slots > 0 ? 1 / slots : 0;
  bool is_limited = slots > 0 || root_->limit;
  const auto weigh = [&](ResourceId id, double total) {
    if (total > 0) size = std::max(size, static_cast<double>(shape[id]) / total);
    is_limited = is_limited || total > 0;
  };
  for (ResourceId id = 0; id < fleet.resources.size(); ++id)
    weigh(id, static_cast<double>(fleet.resources[id]));
  if (root_->limit) {
    for (const Limit::Stock& stock : root_->limit->stocks())
      weigh(stock.id, static_cast<double>(stock.capacity));
  } else if (slots > 0) {
    return size <= 1 / slots ? 1 : std::min(size, 1.0) * slots;
  }
  return is_limited ? std::min(size, 1.0) : 1;
}

void Nodes::start_from(Node& node, Usage floor) {
  node.fair_share->start_at(floor);
  const Overrides* overrides = overrides_of(node);
  if (overrides == nullptr || !node.rule->balancing.has_history()) return;
  Fading& sum = node.fair_share->crowd->history;
  const Duration half_life = node.rule->balancing.half_life;
  for (const auto& [key, below] : overrides->below) {
    if (!below->saved || below->saved->history.amount == 0) continue;
    const Fading& saved = below->saved->history;
    const Time later = sum.amount == 0 ? saved.as_of : std::max(sum.as_of, saved.as_of);
    sum.add(saved.at(later, half_life), later, half_life);
  }
}

void Nodes::mark_unsaved(Node& node) {
  for (Node* at = node.rule ? &node : node.parent; at != nullptr && !at->unsaved_at; at = at->parent) {
    unsaved_.push_back(at);
    at->unsaved_at = static_cast<std::uint32_t>(unsaved_.size() - 1);
  }
}

std::vector<Node*> Nodes::take_unsaved() {
  for (Node* node : unsaved_) node->unsaved_at.reset();
  return std::exchange(unsaved_, {});
}

Node& Nodes::hold_guess(Node& parent, std::string_view key, int level) {
  if (Node* known = find_child(parent, key, level)) return hold(*known);
  Node& made = hold(make_child(parent, key, level, parent.rule->each, nullptr));
  made.is_guess = parent.rule->router.picks_rule;
  return made;
}

// `old`, if not null, is the key's node, whose rule may be wrong. The new node takes over its usage. Any jobs
// that are running in it stay there.
Node& Nodes::hold_anew(Node& parent, std::string_view key, int level, const RulePtr& rule, Node* old) {
  if (old != nullptr) old->is_guess = false;
  if (old != nullptr && old->rule == rule) return hold(*old);
  if (old == nullptr || old->state == Node::State::idle)
    return hold(make_child(parent, key, level, rule, old));

  Node& fresh = hold(make_child(parent, key, level, rule, nullptr));
  hold(*old).level = Node::superseded;
  if (parent.fair_share) {
    fresh.account.usage = std::exchange(old->account.usage, parent.fair_share->floor());
    fresh.account.carry = old->account.carry;
  }
  if (fresh.memory) fresh.memory->history = std::exchange(old->memory->history, {});
  let_go(*old);
  return fresh;
}

// `stale`, if not null, is an idle node for this key that was made from another rule.
Node& Nodes::make_child(Node& parent, std::string_view key, int level, const RulePtr& rule, Node* stale) {
  std::unique_ptr<Node> made = blank(rule);
  made->parent = &parent;
  made->key = key;
  made->level = level;
  inherit(*made);
  if (stale != nullptr) {
    table_.erase(*stale);
    stale->findable = false;
  }
  Node& node = enrol(std::move(made), hash_of(parent, key));
  take_saved(node);
  return node;
}

// Returns a node with the gates and order that `rule` asks for, not yet linked into the tree.
std::unique_ptr<Node> Nodes::blank(const RulePtr& rule) {
  const auto spare =
      std::find_if(spares_.rbegin(), spares_.rend(), [&](auto& node) { return node->rule == rule; });
  if (spare != spares_.rend()) {
    std::unique_ptr<Node> node = std::exchange(*spare, nullptr);
    spares_.erase(std::next(spare).base());
    return node;
  }
  auto node = std::make_unique<Node>();
  if (!rule) return node;
  node->rule = rule;
  node->order = rule->order;
  if (rule->order == Order::fair_share) node->fair_share = std::make_unique<FairShare>(rule->burst, Share{});
  if (rule->balancing.is_on()) node->fair_share->crowd = std::make_unique<CrowdState>();
  if (rule->limit) node->limit = std::make_unique<Limit>(*node, *rule->limit, shapes_);
  for (const SharedLimit& pool : rule->pools) node->pools.push_back(gate_for(pool));

  const auto is_easy = [](const auto& limit) { return limit.backfill.mode == Backfill::Mode::easy; };
  features.easy =
      features.easy || (rule->limit && is_easy(*rule->limit)) || std::ranges::any_of(rule->pools, is_easy);
  features.clock = features.clock || features.easy || is_for_time(rule->charge) || rule->balancing.is_on();
  features.drf = features.drf || rule->order == Order::drf;
  features.ranked = features.ranked || rule->order == Order::ranked;
  features.shared_pools = features.shared_pools || !rule->pools.empty();
  return node;
}

Node& Nodes::enrol(std::unique_ptr<Node> node, std::uint32_t hash) {
  table_.insert(*node, hash);
  node->findable = true;
  idle_.insert(*node, {.tie = next_turn()});
  ++idle_count_;
  return *node.release();
}

void Nodes::inherit(Node& node) {
  const Node* parent = node.parent;
  node.limited = !node.rule->claims.empty() || (parent != nullptr && parent->limited);
  const bool is_a_balanced_key = parent != nullptr && parent->rule->balancing.is_on();
  node.memory = is_a_balanced_key ? std::make_unique<KeyMemory>() : nullptr;
  node.is_balanced = is_a_balanced_key || (parent != nullptr && parent->is_balanced);
  const bool has_lines = node.limited || node.is_balanced || features.takers;
  node.is_line = node.order == Order::fifo && !has_lines;
  node.counts_matter = has_lines || node.order == Order::drf || node.order == Order::ranked ||
                       (parent != nullptr && parent->counts_matter);
  node.is_charged = parent != nullptr && (parent->fair_share || parent->is_charged);
  node.meter = nullptr;
  if (parent != nullptr) node.meter = is_for_time(parent->rule->charge) ? &node : parent->meter;
  node.needs = {};
  node.is_guess = false;
  give_backlog(node, node.rule->max_waiting || (parent != nullptr && parent->backlog));
  for (Node* above = &node; node.order == Order::drf && above != nullptr; above = above->parent)
    above->has_drf = true;
  configure(node);
  if (node.order == Order::fifo && !node.is_line) summarise_above(node, features.takers);
}

// Restores a new node's saved state. With a saved usage the node starts as retired, since idle would lose it.
void Nodes::take_saved(Node& node) {
  Overrides* overrides = overrides_of(node);
  if (overrides == nullptr || !overrides->saved) return;
  const Standing saved = *std::exchange(overrides->saved, std::nullopt);
  overrides_.prune(saved.path);
  node.ever_saved = true;
  if (node.fair_share) start_from(node, saved.floor);
  if (!node.parent->fair_share) return;
  if (node.parent->rule->balancing.has_history()) node.memory->history = saved.history;
  if (node.parent->rule->balancing.learns && saved.runtime > Duration::zero())
    node.runtime.add(saved.runtime.count());

  idle_.erase(node);
  --idle_count_;
  node.account.usage = saved.usage;
  node.account.lagging_usage = {};
  node.account.carry = saved.carry % node.account.share.millionths();
  node.turn = next_turn();
  node.state = Node::State::retired;
  node.parent->fair_share->retired.insert(node, rank_by(saved.usage, node.turn));
}

std::shared_ptr<Limit> Nodes::gate_for(const SharedLimit& rule) {
  if (shared_.size() > 2 * shared_after_cleaning_) {
    std::erase_if(shared_, [](const auto& entry) { return entry.second.expired(); });
    shared_after_cleaning_ = shared_.size();
  }
  std::weak_ptr<Limit>& known = shared_[rule.pool.get()];
  std::shared_ptr<Limit> gate = known.lock();
  if (!gate) known = gate = std::make_shared<Limit>(rule, shapes_, listener_);
  return gate;
}

Overrides* Nodes::overrides_of(const Node& node) {  // NOLINT(misc-no-recursion): as deep as the policy
  if (node.parent == nullptr) return &overrides_;
  const Overrides* above = overrides_of(*node.parent);
  return above == nullptr ? nullptr : above->find(node.key);
}

}  // namespace fairfeed::core
