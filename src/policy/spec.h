// A parsed policy file: named nodes that read the labels of jobs. docs/policies.md describes the format.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/budgets.h"
#include "core/preemption_rules.h"
#include "fairfeed/resources.h"
#include "fairfeed/settings.h"

namespace fairfeed::policy {

enum class Order : std::uint8_t { fifo, ordered_by, partitioned, fair_share, drf };
inline constexpr std::array<std::string_view, 5> order_names{"fifo", "ordered_by", "partitioned",
                                                             "fair_share", "drf"};
inline std::string_view name_of(Order order) { return order_names.at(static_cast<std::size_t>(order)); }

/// The names of the backfill modes, indexed by Backfill::Mode.
inline constexpr std::array<std::string_view, 3> backfill_names{"off", "bounded", "easy"};

struct LimitSpec {
  Resources capacity;  ///< empty for no limit
  Backfill backfill;
};

struct NodeSpec {
  [[nodiscard]] bool is_leaf() const { return order == Order::fifo || order == Order::ordered_by; }
  [[nodiscard]] bool has_shares() const { return order == Order::fair_share || order == Order::drf; }
  [[nodiscard]] bool gives_users_shares() const { return has_shares() && by == "user"; }

  [[nodiscard]] double share_of(const std::string& key) const {
    const auto found = sharing.shares.find(key);
    return found == sharing.shares.end() ? sharing.default_share : found->second;
  }

  /// Returns the name of the child node for `key`. An empty name means a plain fifo.
  [[nodiscard]] const std::string& child_for(const std::string& key) const;

  /// Sets what the node charges. `what` is "jobs", "runtime", "work" or the name of a label.
  void set_charge(const std::string& what);
  [[nodiscard]] std::string charge() const;

  /// Returns the label that the node reads as a job's cost, for its charge or a rate, or an empty string.
  [[nodiscard]] const std::string& label_of_cost() const {
    return cost_label.empty() ? rate_label : cost_label;
  }

  Order order = Order::fifo;
  std::string by;
  std::string each;
  std::map<std::string, std::string> children;
  std::map<std::string, int> levels;
  FairShareOptions sharing;
  std::string cost_label;  ///< the label that is charged under Charge::cost
  LimitSpec limit;
  bool lends = false;            ///< preemptible jobs may go past `limit` on idle machines
  core::Duration max_runtime{};  ///< zero for no limit
  std::string pool;
  std::vector<Rate> rates;
  std::vector<core::Budget> budgets;  ///< `limit` has each of their resources, if only at limits::max_amount
  std::string rate_label;             ///< the label that is the cost, if a rate counts cost
  std::size_t max_waiting = 0;        ///< zero for no bound
};

/// A label derived from another. Its value is the name of the highest threshold that the other one reaches.
struct LabelSpec {
  struct Threshold {
    std::string name;
    std::string written;
  };

  std::string from;
  std::map<double, Threshold> at_least;
};

/// A validated policy: every name in it is defined, and its nodes form a finite tree.
struct Spec {
  /// Returns the node of that name, or a plain fifo for an empty name.
  [[nodiscard]] const NodeSpec& node(const std::string& name) const;

  /// Sets the user's share in each node that gives users shares.
  void set_share(const std::string& user, double share);

  /// Returns the names of the resources that any limit or pool has.
  [[nodiscard]] std::set<std::string> resources() const;

  /// Returns the job columns that the policy reads, apart from the priority and the estimate.
  [[nodiscard]] std::set<std::string> columns() const;

  /// Returns the label that a node reads as the cost, or an empty string if no node does.
  [[nodiscard]] std::string cost_label() const;
  [[nodiscard]] bool charges_runtime() const;  ///< true if any node charges "runtime" or "work"
  [[nodiscard]] bool backfills_by_estimate() const;
  [[nodiscard]] bool learns_runtimes() const;

  /// Returns whether any node has a setting of the policy `balanced`.
  [[nodiscard]] bool balances() const;

  /// Returns the backfill on machines, which is that of the root.
  [[nodiscard]] const Backfill& backfill() const { return node(root).limit.backfill; }

  /// Returns whether any node lets preemptible jobs go past its limit.
  [[nodiscard]] bool lends() const;

  /// Returns whether any node has a `max_waiting`.
  [[nodiscard]] bool has_bounds() const;

  [[nodiscard]] bool has_budgets() const;
  /// Returns the budget for that resource of the node at `path`, or null if it has none.
  [[nodiscard]] const core::Budget* budget_at(const Path& path, const std::string& resource) const;

  /// Returns whether the policy has a limit or a rate anywhere.
  [[nodiscard]] bool has_gates() const;

  /// Returns whether the order of jobs depends on how many are running, or on the time.
  [[nodiscard]] bool depends_on_timing() const;

  /// Returns a text that says what the nodes charge, and to whom. Usage is comparable only if it is the same.
  [[nodiscard]] std::string basis() const;

  std::string root;
  Resources demand;
  core::PreemptionRules preemption;
  std::map<std::string, NodeSpec> nodes;
  std::map<std::string, LimitSpec> pools;
  std::map<std::string, LabelSpec> labels;
};

}  // namespace fairfeed::policy
