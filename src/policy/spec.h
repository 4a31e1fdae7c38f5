// A policy as a file gives it: nodes by name, over the labels of jobs. docs/policies.md is the format.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fairfeed/resources.h"
#include "fairfeed/settings.h"

namespace fairfeed::policy {

enum class Order : std::uint8_t { fifo, ordered_by, partitioned, fair_share, drf };
inline constexpr std::array<std::string_view, 5> order_names{"fifo", "ordered_by", "partitioned",
                                                             "fair_share", "drf"};
inline std::string_view name_of(Order order) { return order_names.at(static_cast<std::size_t>(order)); }

/// By Backfill::Mode.
inline constexpr std::array<std::string_view, 3> backfill_names{"off", "bounded", "easy"};

struct LimitSpec {
  Resources capacity;  ///< empty for no limit
  Backfill backfill;
};

struct NodeSpec {
  [[nodiscard]] bool is_leaf() const { return order == Order::fifo || order == Order::ordered_by; }
  [[nodiscard]] bool has_shares() const { return order == Order::fair_share || order == Order::drf; }
  [[nodiscard]] bool gives_users_shares() const { return has_shares() && by == "user"; }

  /// The name of the node for a key; empty for a plain fifo.
  [[nodiscard]] const std::string& child_for(const std::string& key) const;

  /// `what` is "jobs", "runtime", "work" or a label.
  void set_charge(const std::string& what);
  [[nodiscard]] std::string charge() const;

  Order order = Order::fifo;
  std::string by;
  std::string each;
  std::map<std::string, std::string> children;
  std::map<std::string, int> levels;
  FairShareOptions sharing;
  std::string cost_label;  ///< under Charge::cost
  LimitSpec limit;
  std::string pool;
  std::vector<Rate> rates;
};

/// A label worked out from another: the name of the highest threshold that its value reaches.
struct LabelSpec {
  struct Threshold {
    std::string name;
    std::string written;
  };

  std::string from;
  std::map<double, Threshold> at_least;
};

/// Every name in it refers to something, and its nodes are a finite tree.
struct Spec {
  /// The node of that name, or a plain fifo for an empty one.
  [[nodiscard]] const NodeSpec& node(const std::string& name) const;

  /// Those that some limit has.
  [[nodiscard]] std::set<std::string> resources() const;

  /// Those of a job that it reads, besides its priority and its estimate.
  [[nodiscard]] std::set<std::string> columns() const;

  /// Empty unless a node charges a label.
  [[nodiscard]] std::string cost_label() const;
  [[nodiscard]] bool charges_runtime() const;  ///< alone, or as work
  [[nodiscard]] bool backfills_by_estimate() const;

  /// A limit or a rate, anywhere.
  [[nodiscard]] bool has_gates() const;

  /// Whether the order of jobs depends on how many are running, or on the time.
  [[nodiscard]] bool depends_on_timing() const;

  /// Names what its nodes charge, and to whom. Usage on another basis is not comparable.
  [[nodiscard]] std::string basis() const;

  std::string root;
  Resources demand;
  std::map<std::string, NodeSpec> nodes;
  std::map<std::string, LimitSpec> pools;
  std::map<std::string, LabelSpec> labels;
};

}  // namespace fairfeed::policy
