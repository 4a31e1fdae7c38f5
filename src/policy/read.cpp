#include "policy/read.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/limits.h"
#include "core/rule.h"
#include "document/document.h"
#include "policy/read_gates.h"
#include "text/numbers.h"
#include "text/utf8.h"

namespace fairfeed::policy {
namespace {

using text::quote;

Names keys_for(Order order) {
  Names keys{"order", "limit",      "backfill",    "max_bypass",  "borrow", "pool",
             "rate",  "rate_burst", "max_runtime", "max_waiting", "budget"};
  const auto add_if = [&](bool wanted, const Names& more) {
    if (wanted) keys.insert(keys.end(), more.begin(), more.end());
  };
  add_if(order != Order::fifo, {"by"});
  add_if(order != Order::fifo && order != Order::ordered_by, {"each", "children"});
  add_if(order == Order::partitioned, {"priority"});
  add_if(order == Order::fair_share || order == Order::drf, {"shares", "default_share"});
  add_if(order == Order::fair_share,
         {"charge", "burst", "max_lead", "half_life", "size_weight", "aging", "learn_runtimes"});
  return keys;
}

Names names_in(const toml::table& table) {
  Names names;
  for (const auto& [key, value] : table) names.push_back(key.str());
  return names;
}

class Reader {
 public:
  Reader(const std::string& name, std::string_view text)
      : document_(name, text), nodes_(section("node")), pools_(section("pool")), labels_(section("label")) {}

  Spec read() {
    document_.allow_only(document_.top(), {"root", "demand", "node", "pool", "label", "preemption"});
    if (const toml::node* rules = document_.top().get("preemption"))
      spec_.preemption = read_preemption(document_, *rules);
    if (const toml::node* demand = document_.top().get("demand"))
      spec_.demand = read_amounts(document_, *demand);
    for (const auto& [name, value] : labels_)
      spec_.labels[text::folded(name.str())] = read_label(name, value);
    for (const auto& [name, value] : pools_) spec_.pools[std::string{name.str()}] = read_pool(name, value);
    read_root();
    for (const auto& [name, value] : nodes_) spec_.nodes[std::string{name.str()}] = read_node(name, value);
    height_of(spec_.root);
    check_all_used();
    return spec_;
  }

 private:
  const toml::table& section(std::string_view kind) const {
    static const toml::table none;
    const toml::node* value = document_.top().get(kind);
    if (value == nullptr) return none;
    const toml::table& table = document_.table(*value, fmt::format("[{}.NAME]", kind));
    if (table.size() > limits::max_policy_nodes) {
      document_.refuse(table,
                       fmt::format("the policy is over the limit of {} {}s",
                                   text::format_count(limits::max_policy_nodes), kind),
                       "one node under \"each\" serves any number of keys");
    }
    for (const auto& [name, entry] : table) {
      if (entry.is_table() && !name.empty()) continue;
      document_.refuse(name, fmt::format("a {} needs a name", kind),
                       fmt::format("put this under [{}.NAME]", kind));
    }
    return table;
  }

  void read_root() {
    if (nodes_.empty()) {
      document_.refuse(toml::source_position{1, 1}, "the policy has no nodes",
                       R"(start with [node.users], order = "fair_share" and by = "user")");
    }
    const toml::node* root = document_.top().get("root");
    if (root == nullptr && nodes_.size() > 1) {
      document_.refuse(toml::source_position{1, 1}, "the policy does not say which node is its root",
                       R"(add root = "NAME" above the first table)");
    }
    spec_.root = root != nullptr ? reference(*root, "node", nodes_) : nodes_.cbegin()->first.str();
  }

  std::string reference(const toml::node& value, std::string_view kind, const toml::table& known) const {
    std::string name = document_.string(value, "NAME");
    if (!known.contains(name)) document_.refuse_unknown(value.source().begin, kind, name, names_in(known));
    return name;
  }

  const toml::node& required(const toml::key& name, const toml::table& table, std::string_view key,
                             std::string_view example) const {
    if (!table.contains(key)) {
      document_.refuse(name, fmt::format("{} has no \"{}\"", quote(name.str()), key),
                       fmt::format("add a line like {} = {}", key, example));
    }
    return *table.get(key);
  }

  LabelSpec read_label(const toml::key& name, const toml::node& value) const {
    constexpr std::string_view example = R"({ fast = 0, slow = "50ms" })";
    const toml::table& table = *value.as_table();
    document_.allow_only(table, {"from", "at_least"});
    const toml::node& from = required(name, table, "from", R"("runtime")");
    LabelSpec label{text::folded(document_.string(from, "runtime")), {}};
    for (const std::string_view other : names_in(labels_)) {
      if (text::folded(other) != label.from) continue;
      document_.refuse(from, "a label cannot come from one that is worked out", "name a column of the jobs");
    }

    const toml::table& thresholds = document_.table(required(name, table, "at_least", example), example);
    if (thresholds.empty())
      document_.refuse(thresholds, "this is empty", fmt::format("write one like {}", example));
    for (const auto& [key, entry] : thresholds) {
      const double least = document_.number(
          entry, [](auto& text) { return text::parse_quantity(text); },
          "write a number, a duration, a size or a date");
      const std::string written = entry.value_or(fmt::to_string(least));
      if (!std::isnan(least) &&
          label.at_least.try_emplace(least, LabelSpec::Threshold{std::string{key.str()}, written}).second)
        continue;
      document_.refuse(entry, "this threshold is impossible", "give each a number of its own");
    }
    return label;
  }

  LimitSpec read_pool(const toml::key& name, const toml::node& value) const {
    const toml::table& table = *value.as_table();
    document_.allow_only(table, {"limit", "backfill", "max_bypass"});
    required(name, table, "limit", "{ connections = 2 }");
    return read_limit(document_, table);
  }

  NodeSpec read_node(const toml::key& name, const toml::node& value) {
    const toml::table& table = *value.as_table();
    NodeSpec node;
    if (const toml::node* order = table.get("order")) {
      node.order =
          static_cast<Order>(document_.choice(*order, "order", {order_names.begin(), order_names.end()}));
    }
    check_keys(table, node.order);
    if (node.order != Order::fifo) {
      node.by = text::folded(document_.string(required(name, table, "by", R"("user")"), "user"));
    }
    read_children(table, node);
    read_sharing(table, node);
    read_balancing(table, node.sharing);

    node.limit = read_limit(document_, table);
    for (const char* key : {"backfill", "max_bypass", "max_lead"}) {
      if (!table.contains(key) || table.contains("limit") || name.str() == spec_.root) continue;
      document_.refuse(table.find(key)->first, fmt::format("{} needs a limit on the same node", key),
                       "move it to the node or pool that has the limit");
    }
    if (const toml::node* given = table.get("borrow")) {
      node.lends = document_.boolean(*given);
      if (node.lends && (!table.contains("limit") || name.str() == spec_.root))
        document_.refuse(*given, "borrow needs a limit on the same node, below the root",
                         "move it to the node that caps each user");
    }
    if (const toml::node* given = table.get("max_runtime"))
      node.max_runtime = read_duration(document_, *given);
    if (const toml::node* given = table.get("budget")) {
      if (name.str() == spec_.root)
        document_.refuse(*given, "a budget is for a node below the root",
                         "move it to the node of each user or team");
      node.budgets = read_budgets(document_, *given, node.limit.capacity);
    }
    if (const toml::node* pool = table.get("pool")) node.pool = reference(*pool, "pool", pools_);
    if (const toml::node* given = table.get("max_waiting"))
      node.max_waiting = static_cast<std::size_t>(document_.whole(*given, 1, limits::max_whole));
    std::string cost_label = node.cost_label.empty() ? spec_.cost_label() : node.cost_label;
    node.rates = read_rates(document_, table, cost_label);
    if (std::ranges::any_of(node.rates, &Rate::counts_cost)) node.rate_label = cost_label;
    return node;
  }

  void check_keys(const toml::table& table, Order order) const {
    Names all = keys_for(Order::fair_share);
    all.emplace_back("priority");
    for (const auto& [key, value] : table) {
      if (key.str() == "min_runtime")
        document_.refuse(key, "min_runtime is a setting of preemption", "move it under [preemption]");
      if (key.str() != "root" && key.str() != "demand") continue;
      document_.refuse(key, fmt::format("{} is a key of the whole policy", quote(key.str())),
                       "move it above the first table");
    }
    document_.allow_only(table, all);

    for (const auto& [key, value] : table) {
      const auto takes_it = [key = key.str()](Order other) {
        return std::ranges::count(keys_for(other), key) > 0;
      };
      if (takes_it(order)) continue;
      Names orders;
      for (std::size_t i = 0; i < order_names.size(); ++i) {
        if (takes_it(static_cast<Order>(i))) orders.push_back(order_names.at(i));
      }
      document_.refuse(key, fmt::format("the order {} has no {}", name_of(order), quote(key.str())),
                       fmt::format("remove it, or set order to {}", fmt::join(orders, " or ")));
    }
  }

  void read_children(const toml::table& table, NodeSpec& node) const {
    if (const toml::node* each = table.get("each")) node.each = reference(*each, "node", nodes_);
    for_each_key(table, "children", R"({ slow = "NODE" })", node,
                 [&](const std::string& key, const toml::node& entry) {
                   node.children[key] = reference(entry, "node", nodes_);
                 });
    for_each_key(
        table, "priority", "{ urgent = 1 }", node, [&](const std::string& key, const toml::node& entry) {
          node.levels[key] = static_cast<int>(document_.whole(entry, -limits::max_level, limits::max_level));
        });
  }

  void read_sharing(const toml::table& table, NodeSpec& node) {
    for_each_key(
        table, "shares", "{ physics = 3 }", node,
        [&](const std::string& key, const toml::node& entry) { node.sharing.shares[key] = share(entry); });
    if (const toml::node* value = table.get("default_share")) node.sharing.default_share = share(*value);
    if (const toml::node* value = table.get("burst"))
      node.sharing.burst = document_.whole(*value, 0, limits::max_burst);
    const toml::node* charge = table.get("charge");
    if (charge == nullptr) return;
    node.set_charge(text::folded(document_.string(*charge, "runtime")));
    const std::string other = spec_.cost_label();
    if (other.empty() || node.cost_label.empty() || other == node.cost_label) return;
    document_.refuse(*charge, "a job has one cost, and another node charges " + quote(other),
                     R"(charge that, "jobs", "runtime" or "work")");
  }

  void read_balancing(const toml::table& table, FairShareOptions& sharing) const {
    const auto read_one = [&](std::string_view key, std::string_view advice, auto parse, auto store) {
      const toml::node* value = table.get(key);
      if (value == nullptr) return;
      store(document_.number(*value, parse, advice));
      try {
        core::balancing_of(sharing);
      } catch (const std::invalid_argument& error) {
        document_.refuse(*value, fmt::format("this {} is impossible", key), error.what());
      }
    };
    using Seconds = std::chrono::duration<double>;
    const auto seconds = [](auto& text) { return text::parse_duration(text).count(); };
    read_one("half_life", R"(write a duration like "7d")", seconds,
             [&](double time) { sharing.half_life = Seconds{time}; });
    read_one("aging", R"(write a duration like "1d")", seconds,
             [&](double time) { sharing.aging = Seconds{time}; });
    read_one(
        "size_weight", "write a number like 0.5", [](auto& text) { return text::parse_number(text); },
        [&](double weight) { sharing.size_weight = weight; });

    const toml::node* learns = table.get("learn_runtimes");
    if (learns == nullptr) return;
    sharing.learn_runtimes = document_.boolean(*learns);
    if (sharing.learn_runtimes && !core::is_for_time(sharing.charge))
      document_.refuse(*learns, "run times are learned only where they are charged",
                       R"(add charge = "work")");
  }

  double share(const toml::node& value) const {
    constexpr std::string_view advice = "write a number from 0.000001 to 1000000000";
    if (value.is_table())
      document_.refuse(value, "this is not a share", "put quotes around a name that has dots in it");
    const double number = document_.number(
        value, [](auto& text) { return text::parse_number(text); }, advice);
    if (!core::is_share(number)) document_.refuse(value, "this share is impossible", advice);
    return number;
  }

  // Calls `take` on each entry of the table `name`. If the node partitions by a derived label, all of that
  // label's values are known, so any other key is refused.
  template <class Take>
  void for_each_key(const toml::table& table, std::string_view name, std::string_view example,
                    const NodeSpec& node, Take take) const {
    if (!table.contains(name)) return;
    std::set<std::string_view> possible;
    if (const auto label = spec_.labels.find(node.by); label != spec_.labels.end()) {
      for (const auto& [least, threshold] : label->second.at_least) possible.insert(threshold.name);
    }
    for (const auto& [key, entry] : document_.table(*table.get(name), example)) {
      if (!possible.empty() && !possible.contains(key.str())) {
        document_.refuse_unknown(key.source().begin, text::printable(node.by), key.str(),
                                 {possible.begin(), possible.end()});
      }
      take(std::string{key.str()}, entry);
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): limits::max_policy_depth bounds it
  std::size_t height_of(const std::string& name) {
    if (const auto known = heights_.find(name); known != heights_.end()) return known->second;
    const toml::table& table = *nodes_.get_as<toml::table>(name);
    std::vector<const toml::node*> below;
    if (const toml::node* each = table.get("each")) below.push_back(each);
    if (const auto* children = table.get_as<toml::table>("children")) {
      for (const auto& [key, child] : *children) below.push_back(&child);
    }

    path_.push_back(text::printable(name));
    std::size_t height = spec_.node(name).is_leaf() ? 1 : 2;
    for (const toml::node* reference : below) {
      const std::string& child = reference->as_string()->get();
      if (const auto loop = std::ranges::find(path_, text::printable(child)); loop != path_.end()) {
        document_.refuse(
            *reference,
            fmt::format("this makes a cycle: {} -> {}", fmt::join(loop, path_.end(), " -> "), *loop),
            "name another node, or leave it out for a plain fifo");
      }
      if (path_.size() == limits::max_policy_depth ||
          path_.size() + height_of(child) > limits::max_policy_depth) {
        document_.refuse(*reference,
                         fmt::format("the policy is over the limit of {} levels", limits::max_policy_depth),
                         "take some out");
      }
      height = std::max(height, 1 + height_of(child));
    }
    path_.pop_back();
    return heights_[name] = height;
  }

  void check_all_used() const {
    std::set<std::string> pools;
    std::set<std::string> labels;
    for (const auto& [name, node] : spec_.nodes) {
      pools.insert(node.pool);
      labels.insert({node.by, node.cost_label});
    }
    const auto check = [&](const toml::table& table, std::string_view kind, std::string_view key,
                           auto is_used) {
      for (const auto& [name, value] : table) {
        if (is_used(std::string{name.str()})) continue;
        document_.refuse(name, fmt::format("nothing uses the {} {}", kind, quote(name.str())),
                         fmt::format("name it in a node's {}, or remove it", key));
      }
    };
    check(nodes_, "node", R"("each" or "children")",
          [&](const std::string& name) { return heights_.contains(name); });
    check(pools_, "pool", R"("pool")", [&](const std::string& name) { return pools.contains(name); });
    check(labels_, "label", R"("by")",
          [&](const std::string& name) { return labels.contains(text::folded(name)); });
  }

  Document document_;
  const toml::table& nodes_;
  const toml::table& pools_;
  const toml::table& labels_;
  Spec spec_;
  std::vector<std::string> path_;
  std::map<std::string, std::size_t> heights_;
};

}  // namespace

Spec read_policy(const std::string& name, std::string_view text) { return Reader{name, text}.read(); }

}  // namespace fairfeed::policy
