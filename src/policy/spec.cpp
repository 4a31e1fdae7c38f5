#include "policy/spec.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/rule.h"

namespace fairfeed::policy {
namespace {

template <class Map, class Test>
bool any(const Map& map, Test test) {
  return std::ranges::any_of(map, [&](const auto& entry) { return test(entry.second); });
}

}  // namespace

const std::string& NodeSpec::child_for(const std::string& key) const {
  const auto found = children.find(key);
  return found == children.end() ? each : found->second;
}

void NodeSpec::set_charge(const std::string& what) {
  sharing.charge = Charge::cost;
  if (what == "jobs") sharing.charge = Charge::jobs;
  if (what == "runtime") sharing.charge = Charge::runtime;
  if (what == "work") sharing.charge = Charge::work;
  cost_label = sharing.charge == Charge::cost ? what : "";
}

std::string NodeSpec::charge() const {
  if (sharing.charge == Charge::cost) return cost_label;
  if (sharing.charge == Charge::work) return "work";
  return sharing.charge == Charge::jobs ? "jobs" : "runtime";
}

const NodeSpec& Spec::node(const std::string& name) const {
  static const NodeSpec plain;
  return name.empty() ? plain : nodes.at(name);
}

void Spec::set_share(const std::string& user, double share) {
  for (auto& [name, spec] : nodes) {
    if (spec.gives_users_shares()) spec.sharing.shares[user] = share;
  }
}

std::set<std::string> Spec::resources() const {
  std::set<std::string> names;
  const auto add = [&](const LimitSpec& limit) {
    for (const Resources::Item& item : limit.capacity) names.insert(item.name);
  };
  for (const auto& [name, spec] : nodes) add(spec.limit);
  for (const auto& [name, pool] : pools) add(pool);
  return names;
}

std::set<std::string> Spec::columns() const {
  std::set<std::string> names = resources();
  for (const auto& [name, spec] : nodes) {
    for (const std::string& label : {spec.by, spec.label_of_cost()}) {
      if (!label.empty()) names.insert(labels.contains(label) ? labels.at(label).from : label);
    }
  }
  return names;
}

std::string Spec::cost_label() const {
  for (const auto& [name, spec] : nodes) {
    if (!spec.label_of_cost().empty()) return spec.label_of_cost();
  }
  return "";
}

bool Spec::charges_runtime() const {
  return any(nodes, [](const NodeSpec& spec) { return core::is_for_time(spec.sharing.charge); });
}

bool Spec::backfills_by_estimate() const {
  const auto is_easy = [](const LimitSpec& limit) {
    return !limit.capacity.empty() && limit.backfill.mode == Backfill::Mode::easy;
  };
  return backfill().mode == Backfill::Mode::easy || any(pools, is_easy) ||
         any(nodes, [&](const NodeSpec& spec) { return is_easy(spec.limit); });
}

bool Spec::learns_runtimes() const {
  return any(nodes, [](const NodeSpec& spec) { return core::balancing_of(spec.sharing).learns; });
}

bool Spec::balances() const {
  return any(nodes, [](const NodeSpec& spec) { return core::balancing_of(spec.sharing).is_on(); });
}

bool Spec::lends() const {
  return any(nodes, [](const NodeSpec& spec) { return spec.lends; });
}

bool Spec::has_bounds() const {
  return any(nodes, [](const NodeSpec& spec) { return spec.max_waiting > 0; });
}

const core::Budget* Spec::budget_at(const Path& path, const std::string& resource) const {
  const NodeSpec* spec = &node(root);
  for (const std::string& key : path) {
    if (spec->is_leaf()) return nullptr;
    spec = &node(spec->child_for(key));
  }
  const auto found = std::ranges::find(spec->budgets, resource, &core::Budget::resource);
  return found == spec->budgets.end() ? nullptr : &*found;
}

bool Spec::has_budgets() const {
  return any(nodes, [](const NodeSpec& spec) { return !spec.budgets.empty(); });
}

bool Spec::has_gates() const {
  return !resources().empty() || any(nodes, [](const NodeSpec& spec) { return !spec.rates.empty(); });
}

bool Spec::depends_on_timing() const {
  return has_gates() || any(nodes, [](const NodeSpec& spec) { return spec.order == Order::drf; });
}

// Existing queues store this text, so for plain fair share by user it must stay just the name of the charge.
std::string Spec::basis() const {
  const NodeSpec& top = node(root);
  const bool flat = !any(nodes, [&](const NodeSpec& spec) { return &spec != &top && !spec.is_leaf(); });
  if (flat && top.order == Order::fair_share && top.by == "user") return top.charge();

  std::string text = root;
  for (const auto& [name, spec] : nodes) {
    if (spec.is_leaf()) continue;
    text += fmt::format("\n{} {} {} {} {}", name, name_of(spec.order), spec.by, spec.charge(), spec.each);
    for (const auto& [key, child] : spec.children) text += fmt::format(" {}={}", key, child);
  }
  return text;
}

}  // namespace fairfeed::policy
