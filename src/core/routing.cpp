#include "core/routing.h"

#include <algorithm>
#include <bit>
#include <string>

#include "core/limits.h"

namespace fairfeed::core {
namespace {

constexpr Amount unsaid = -1;

[[noreturn, gnu::noinline]] void refuse_value(std::string_view message) {
  throw Refused(Refused::Cause::bad_value, std::string{message});
}

[[noreturn, gnu::noinline]] void refuse_depth() {
  refuse_value("its path is more than " + std::to_string(limits::max_policy_depth) + " nodes long");
}

bool has_function(const Claim& claim) { return claim.demand.whole || claim.demand.amount; }

template <class Visit>
void for_each_claim(const Node& leaf, Visit visit) {
  for (const Node* node = &leaf; node != nullptr; node = node->parent) {
    for (const Claim& claim : node->rule->claims) visit(claim);
  }
}

}  // namespace

Cost checked_cost(const Terms& terms) {
  if (terms.estimate < Duration::zero() || terms.estimate > limits::max_estimate)
    refuse_value("an estimate must be from zero to a hundred years");
  try {
    return Cost{terms.cost};
  } catch (const std::invalid_argument& error) {
    refuse_value(error.what());
  }
}

[[gnu::always_inline]] inline Destination Routing::descend(const void* task) {
  Destination to{nodes_, nodes_.hold_root()};
  for (std::size_t depth = 1; to.node().order != Order::fifo; ++depth) {
    Node& node = to.node();
    const Rule& rule = *node.rule;
    route_.level = 0;
    if (route_.rule) route_.rule.reset();
    rule.router.route(task, route_);
    if (route_.level != 0 && rule.order != Order::partitioned)
      refuse_value("only a partitioned node has levels");
    if (depth == limits::max_policy_depth) refuse_depth();
    to.descend_to(nodes_.hold_child(node, {route_.key.data(), route_.key.size()}, route_.level,
                                    route_.rule ? route_.rule : rule.each));
  }
  return to;
}

[[gnu::always_inline]] inline Destination Routing::find_leaf(const void* task, const Outlook& outlook) {
  Destination to = descend(task);
  Node& leaf = to.node();
  if (leaf.rule->sort_key) to.sort_key = leaf.rule->sort_key(task);
  if (!leaf.is_line) {
    work_out_demand(leaf, task);
    note_limits(leaf, outlook);
    check_fit(leaf);
    if (const Resources* need = need_of_ != nullptr ? need_of_(task) : nullptr) add_need(*need);
  }
  return to;
}

Destination Routing::route_to_leaf(const void* task) { return find_leaf(task, {}); }

[[gnu::always_inline]] inline void Routing::go_to_line(Destination& to, const Outlook& outlook) {
  if (Node& leaf = to.node(); !leaf.is_line) {
    const auto estimate = static_cast<std::uint64_t>(outlook.estimate.count());
    to.descend_to(
        nodes_.hold_line(leaf, shape_, {Duration{std::bit_floor(estimate)}, outlook.timeout, outlook.kind}));
    if (const Node& line = to.node(); learns(line))
      line.meter->memory->run_times.make_room(line.balance->kind);
  }
}

Destination Routing::route(const void* task, const Outlook& outlook) {
  Destination to = find_leaf(task, outlook);
  go_to_line(to, outlook);
  return to;
}

Destination Routing::follow(const Node& like) {  // NOLINT(misc-no-recursion): as deep as the policy
  if (like.parent == nullptr) return {nodes_, nodes_.hold_root()};
  Destination to = follow(*like.parent);
  const Rule& rule = *to.node().rule;
  if (!like.rule || rule.order == Order::fifo) return to;
  const bool has_levels = rule.order == Order::partitioned && rule.router.picks_rule;
  to.descend_to(
      nodes_.hold_guess(to.node(), like.key, has_levels && like.level != Node::superseded ? like.level : 0));
  return to;
}

Destination Routing::route_running(const Job& job, const void* task, const Outlook& outlook) {
  Destination to = task != nullptr ? descend(task) : follow(*job.line);
  while (to.node().order != Order::fifo) to.descend_to(nodes_.hold_guess(to.node(), "", 0));
  if (const Node& leaf = to.node(); !leaf.is_line) {
    task != nullptr ? work_out_demand(leaf, task) : keep_demand(leaf, shape_of(*job.line).named);
    note_limits(leaf, outlook);
    shape_.pools.clear();
  }
  go_to_line(to, outlook);
  return to;
}

void Routing::keep_demand(const Node& leaf, const Resources& held) {
  shape_.demand.clear();
  for (const auto& [resource, amount] : held) demand_for(nodes_.shapes().id_of(resource)) = to_amount(amount);
  fill_in_demand(leaf);
}

// An amount from a demand function wins. Otherwise a job needs 0 of a resource whose pool has a demand
// function, and 1 of any other resource.
void Routing::work_out_demand(const Node& leaf, const void* task) {
  shape_.demand.clear();
  for_each_claim(leaf, [&](const Claim& claim) { ask(claim, task); });
  fill_in_demand(leaf);
}

void Routing::fill_in_demand(const Node& leaf) {
  for (const bool asked : {true, false}) {
    for_each_claim(leaf, [&](const Claim& claim) {
      if (has_function(claim) != asked || claim.demand.amount) return;
      for (const std::string& resource : claim.resources) {
        Amount& amount = demand_for(nodes_.shapes().id_of(resource));
        if (amount == unsaid) amount = asked ? 0 : to_amount(1);
      }
    });
  }
  std::ranges::replace(shape_.demand, unsaid, 0);
  while (!shape_.demand.empty() && shape_.demand.back() == 0) shape_.demand.pop_back();
}

void Routing::note_limits(const Node& leaf, const Outlook& outlook) {
  bool easy = nodes_.features.backfills_machines;
  shape_.pools.clear();
  shape_.may_borrow = false;
  shape_.handler.clear();
  for (const Node* node = &leaf; node != nullptr; node = node->parent) {
    if (outlook.may_borrow && node->limit && node->limit->lends()) shape_.may_borrow = true;
    easy = easy || (node->limit && node->limit->backfill().mode == Backfill::Mode::easy);
    for (const std::shared_ptr<Limit>& pool : node->pools) {
      easy = easy || pool->backfill().mode == Backfill::Mode::easy;
      const auto at =
          std::ranges::find_if(shape_.pools, [&](Limit* other) { return !other->is_inside(*pool); });
      if (at == shape_.pools.end() || *at != pool.get()) shape_.pools.insert(at, pool.get());
    }
  }
  shape_.estimate = {};
  if (easy) shape_.estimate = outlook.estimate > Duration::zero() ? outlook.estimate : endless;
}

void Routing::ask(const Claim& claim, const void* task) {
  if (claim.demand.amount) set_demand(claim.resources.front(), claim.demand.amount(task));
  if (!claim.demand.whole) return;
  for (const auto& [resource, value] : claim.demand.whole(task)) set_demand(resource, value);
}

void Routing::set_demand(std::string_view resource, double value) {
  const auto needs = [&] { return "it needs " + shown(value) + " " + std::string{resource}; };
  if (!is_amount(value))
    refuse_value(needs() + ", and a demand must be from 0 to " + shown(limits::max_amount));
  const std::optional<ResourceId> id = nodes_.shapes().find(resource);
  if (!id) {
    if (value == 0) return;
    throw Refused(Refused::Cause::never_fits,
                  "it can never run: " + needs() + ", but no pool on its path has any");
  }
  Amount& amount = demand_for(*id);
  if (amount != unsaid && amount != to_amount(value)) {
    refuse_value(needs() + " by one function and " + shown(from_amount(amount)) +
                 " by another; if those are different resources, name them differently");
  }
  amount = to_amount(value);
}

Amount& Routing::demand_for(ResourceId id) {
  while (shape_.demand.size() <= id) shape_.demand.push_back(unsaid);
  return shape_.demand[id];
}

void Routing::add_need(const Resources& need) {
  shape_.handler = handler_in(need);
  for (const auto& [name, amount] : need) {
    if (to_amount(amount) == 0 || name.starts_with(handler_prefix)) continue;
    const ResourceId id = nodes_.shapes().id_of_need(name);
    shape_.demand.resize(std::max(shape_.demand.size(), id + 1));
    shape_.demand[id] = to_amount(amount);
  }
}

void Routing::check_fit(const Node& leaf) {
  const auto refuse = [&](ResourceId id, const std::string& but) {
    throw Refused(Refused::Cause::never_fits, "it can never run: it needs " + shown(from_amount(shape_[id])) +
                                                  " " + nodes_.shapes().name_of(id) + ", but " + but);
  };
  limited_.assign(shape_.demand.size(), false);
  const auto check = [&](const Node& node, const Limit& limit) {
    for (const Limit::Stock& stock : limit.stocks()) {
      if (shape_[stock.id] == 0) continue;
      limited_[stock.id] = true;
      const bool has_budget = &limit == node.limit.get() && !node.rule->budgets.empty();  // it may be closed
      const Amount capacity = has_budget
                                  ? to_amount(node.rule->limit->capacity[nodes_.shapes().name_of(stock.id)])
                                  : limit.capacity_now(stock);
      if (shape_[stock.id] <= capacity) continue;
      refuse(stock.id, "the limit at " + describe(path_of(node)) + " is " + shown(from_amount(capacity)));
    }
  };
  for (const Node* node = &leaf; node != nullptr; node = node->parent) {
    if (node->limit) check(*node, *node->limit);
    for (const std::shared_ptr<Limit>& pool : node->pools) check(*node, *pool);
  }
  for (ResourceId id = 0; id < limited_.size(); ++id) {
    if (shape_[id] > 0 && !limited_[id]) refuse(id, "no pool on its path has any");
  }
}

}  // namespace fairfeed::core
