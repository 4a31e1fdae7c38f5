#include "policy/build.h"

#include <charconv>
#include <map>

#include "core/rule.h"
#include "policy/classifier.h"

// NOLINTBEGIN(misc-no-recursion): as deep as the policy
namespace fairfeed::policy {
namespace {

using core::Subject;

// Parses an amount. Nearly all amounts are integers, which parse several times as fast as doubles.
double number_in(const std::string& key) {
  const char* const end = key.data() + key.size();
  std::int64_t whole = 0;
  if (std::from_chars(key.data(), end, whole).ptr == end) return static_cast<double>(whole);
  double amount = 0;
  std::from_chars(key.data(), end, amount);
  return amount;
}

const Subject* subject_of(const Subject& job) { return &job; }
const Subject* subject_of(const Subject* job) { return job; }

// Returns the policy with what only policy files have: budgets, and a limit that lends.
template <class Task>
Policy<Task> with_extras(const Policy<Task>& policy, const NodeSpec& node) {
  auto rule = std::make_shared<core::Rule>(*rule_of(policy));
  if (rule->limit) rule->limit->lends = node.lends;
  rule->budgets = node.budgets;
  return detail::Recipe{[rule](auto) { return core::RulePtr{rule}; }};
}

template <class Task>
class Builder {
 public:
  explicit Builder(const Spec& spec) : spec_(spec), layout_(spec) {
    for (const auto& [name, pool] : spec.pools) pools_.emplace(name, SharedPool{pool.capacity});
  }

  const Policy<Task>& policy_of(const std::string& name) {
    if (const auto known = built_.find(name); known != built_.end()) return known->second;
    const NodeSpec& node = spec_.node(name);
    return built_.emplace(name, gated(node, ordered(node))).first->second;
  }

 private:
  Policy<Task> ordered(const NodeSpec& node) {
    if (node.order == Order::fifo) return fifo();
    if (node.order == Order::ordered_by)
      return ordered_by([](const Task& job) { return subject_of(job)->sort; });
    const std::size_t at = layout_.label(node.by);
    if (node.children.empty() && node.levels.empty()) {
      return branch(node, [at](const Task& job) -> const std::string& { return subject_of(job)->keys[at]; });
    }

    std::map<std::string, Partition<Task>> special;
    for (const auto& [key, level] : node.levels) special[key].level = level;
    for (const auto& [key, child] : node.children) special[key].policy = policy_of(child);
    return branch(node, [at, special](const Task& job) {
      const auto found = special.find(subject_of(job)->keys[at]);
      Partition<Task> partition = found == special.end() ? Partition<Task>{} : found->second;
      partition.key = subject_of(job)->keys[at];
      return partition;
    });
  }

  template <class KeyOf>
  Policy<Task> branch(const NodeSpec& node, const KeyOf& key) {
    const Policy<Task>& each = policy_of(node.each);
    if (node.order == Order::partitioned) return partitioned(key, each);
    if (node.order == Order::fair_share) return fair_share(key, node.sharing, each);
    return drf(key, {node.sharing.shares, node.sharing.default_share}, each);
  }

  Policy<Task> gated(const NodeSpec& node, Policy<Task> policy) {
    if (const auto& [capacity, backfill] = node.limit; !capacity.empty()) {
      policy = resource_managed(policy, Pool{capacity}, demand_for(capacity), backfill);
      if (node.lends || !node.budgets.empty()) policy = with_extras(policy, node);
    }
    if (!node.pool.empty()) {
      const auto& [capacity, backfill] = spec_.pools.at(node.pool);
      policy = resource_managed(policy, pools_.at(node.pool), demand_for(capacity), backfill);
    }
    for (const Rate& rate : node.rates) policy = rate_limited(policy, rate);
    if (node.max_waiting > 0) policy = bounded(policy, node.max_waiting);
    return policy;
  }

  [[nodiscard]] std::function<Resources(const Task&)> demand_for(const Resources& capacity) const {
    std::vector<std::pair<std::string, std::size_t>> places;
    for (const Resources::Item& item : capacity) places.emplace_back(item.name, layout_.resource(item.name));
    return [places](const Task& job) {
      Resources demand;
      for (const auto& [name, at] : places) demand.set(name, number_in(subject_of(job)->keys[at]));
      return demand;
    };
  }

  const Spec& spec_;
  KeyLayout layout_;
  std::map<std::string, SharedPool> pools_;
  std::map<std::string, Policy<Task>> built_;
};

}  // namespace

Policy<Subject> build(const Spec& spec) { return Builder<Subject>{spec}.policy_of(spec.root); }

Policy<Subject*> build_for_pointers(const Spec& spec) { return Builder<Subject*>{spec}.policy_of(spec.root); }

}  // namespace fairfeed::policy
// NOLINTEND(misc-no-recursion)
