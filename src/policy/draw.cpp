#include "policy/draw.h"

#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/amount.h"
#include "core/rule.h"
#include "text/display.h"
#include "text/numbers.h"

namespace fairfeed::policy {
namespace {

using core::shown;

template <class Map>
std::string listed(const Map& map) {
  constexpr std::size_t most = 8;
  std::vector<std::string> items;
  for (const auto& [key, number] : map) {
    if (items.size() < most) items.push_back(key + "=" + shown(number));
  }
  if (map.size() > most) items.push_back(text::format_count(std::ssize(map) - std::ssize(items)) + " more");
  return fmt::to_string(fmt::join(items, ", "));
}

std::string described(const Backfill& backfill) {
  if (backfill.mode == Backfill::Mode::off) return "no backfill";
  if (backfill.mode == Backfill::Mode::easy) return "easy backfill";
  const std::string lead = std::isinf(backfill.max_lead) ? "" : ", max_lead " + shown(backfill.max_lead);
  return fmt::format("bounded backfill, max_bypass {}{}", backfill.max_bypass, lead);
}

std::string described(const LimitSpec& limit) {
  return to_string(limit.capacity) + "; " + described(limit.backfill);
}

std::string described(const Rate& rate, const std::string& cost_label) {
  const std::string period = rate.per.count() == 1 ? "" : shown(rate.per.count());
  return fmt::format("rate {}{}/{}s{}", shown(rate.count), rate.counts_cost ? " " + cost_label : "", period,
                     rate.burst == 0 ? "" : fmt::format(", at most {} at once", rate.burst));
}

// Describes the settings of the policy `balanced` that are on.
std::string described(const FairShareOptions& sharing) {
  const core::Balancing settings = core::balancing_of(sharing);
  std::vector<std::string> parts;
  if (settings.has_history()) parts.push_back("half_life " + text::format_duration(settings.half_life));
  if (settings.size_weight > 0) parts.push_back("size_weight " + shown(settings.size_weight));
  if (settings.ages()) parts.push_back("aging " + text::format_duration(settings.aging));
  if (settings.learns) parts.emplace_back("learn_runtimes");
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string described(const core::PreemptionRules& rules) {
  return fmt::format(
      "preemption: min_runtime {}, min_runtime_wide {}, min_wait {}, restart_cost {}, max_stops {}, max_lost "
      "{}",
      text::format_duration(rules.min_runtime), text::format_duration(rules.min_runtime_wide),
      text::format_duration(rules.min_wait), text::format_duration(rules.restart_cost), rules.max_stops,
      shown(rules.max_lost));
}

class Drawing {
 public:
  explicit Drawing(const Spec& spec) : spec_(spec) {
    draw_node(spec.root, "", "");
    if (!spec.labels.empty() || !spec.resources().empty()) add("");
    for (const auto& [name, label] : spec.labels) {
      std::vector<std::string> steps;
      steps.reserve(label.at_least.size());
      for (const auto& [least, step] : label.at_least) steps.push_back(step.name + " from " + step.written);
      add(fmt::format("{} is by {}: {}", name, label.from, fmt::join(steps, ", ")));
    }
    Resources demand;
    for (const std::string& name : spec.resources()) demand.set(name, spec.demand[name]);
    if (!demand.empty()) add("a job needs " + to_string(demand) + ", unless its own columns say otherwise");
    for (const Resources::Item& item : spec.demand) {
      if (!demand.contains(item.name)) add("the demand names " + item.name + ", which nothing limits");
    }
    if (spec.lends() || spec.preemption != core::PreemptionRules{}) add(described(spec.preemption));
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  void add(const std::string& line) { text_ += text::printable(line) + '\n'; }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the policy
  void draw_node(const std::string& name, const std::string& lead, const std::string& indent) {
    const NodeSpec& node = spec_.node(name);
    if (name.empty()) return add(lead + "fifo");
    if (!drawn_.insert(name).second) return add(lead + name + ", as above");
    const std::string_view by = node.is_leaf() ? " " : " by ";
    add(fmt::format("{}{}: {}{}{}", lead, name, name_of(node.order), node.by.empty() ? "" : by, node.by));
    for (const std::string& detail : details(name, node))
      add(fmt::format("{}{}{}", indent, node.is_leaf() ? "  " : "│ ", detail));
    if (node.is_leaf()) return;

    for (const auto& [key, child] : node.children) {
      draw_node(child, fmt::format("{}├─ {} {} → ", indent, node.by, key), indent + "│  ");
    }
    const std::string_view others = node.children.empty() ? "each" : "any other";
    draw_node(node.each, fmt::format("{}└─ {} {} → ", indent, others, node.by), indent + "   ");
  }

  [[nodiscard]] std::vector<std::string> details(const std::string& name, const NodeSpec& node) const {
    std::vector<std::string> lines;
    const FairShareOptions& sharing = node.sharing;
    if (!node.levels.empty()) lines.push_back("priority " + listed(node.levels) + ", others 0");
    if (!sharing.shares.empty()) {
      lines.push_back("shares " + listed(sharing.shares) + ", others " + shown(sharing.default_share));
    }
    if (node.order == Order::fair_share)
      lines.push_back(fmt::format("charge {}, burst {}", node.charge(), sharing.burst));
    if (const std::string balancing = described(sharing); !balancing.empty()) lines.push_back(balancing);
    LimitSpec limit{{}, node.limit.backfill};  // without what is there only for a budget
    for (const auto& [resource, most] : node.limit.capacity) {
      if (most < limits::max_amount || node.budgets.empty()) limit.capacity.set(resource, most);
    }
    for (const auto& [resource, seconds, period] : node.budgets)
      lines.push_back(fmt::format("budget of {:g} hours of {} in {}", seconds / 3'600, resource,
                                  text::format_duration(period)));
    if (!limit.capacity.empty()) {
      lines.push_back("limit " + described(limit));
    } else if (name == spec_.root && node.limit.backfill.mode != Backfill::Mode::bounded) {
      lines.push_back("under --limit and on machines, " + described(node.limit.backfill));
    }
    if (node.lends) lines.emplace_back("preemptible jobs may borrow idle machines past that limit");
    if (node.max_runtime > core::Duration::zero())
      lines.push_back("max_runtime " + text::format_duration(node.max_runtime));
    if (!node.pool.empty())
      lines.push_back("shared pool " + node.pool + ": " + described(spec_.pools.at(node.pool)));
    for (const Rate& rate : node.rates) lines.push_back(described(rate, node.rate_label));
    if (node.max_waiting > 0) lines.push_back(fmt::format("max_waiting {}", node.max_waiting));
    return lines;
  }

  const Spec& spec_;
  std::set<std::string> drawn_;
  std::string text_;
};

}  // namespace

std::string draw(const Spec& spec) { return Drawing{spec}.text(); }

}  // namespace fairfeed::policy
