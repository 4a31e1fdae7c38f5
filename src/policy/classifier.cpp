#include "policy/classifier.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <limits>
#include <set>
#include <stdexcept>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/amount.h"
#include "core/limits.h"
#include "fairfeed/detail/rules.h"
#include "text/display.h"

namespace fairfeed::policy {
namespace {

// Calls `parse`, and puts the label's name and value before the message of any std::invalid_argument.
template <class Parse>
auto read(const std::string& name, const std::string& value, Parse parse) {
  if (value.empty()) {
    throw std::invalid_argument(text::quote(name) + " is missing or empty, and the policy needs it");
  }
  try {
    return parse();
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(
        fmt::format("{} {} {}", text::printable(name), text::quote(value), error.what()));
  }
}

core::Cost cost_of(double number) {
  if (!core::is_cost(number)) throw std::invalid_argument("is not from 0 to 10^12");
  return core::Cost{number};
}

// Jobs are of one kind if they agree in their batch, and in the first two words of their command or payload.
// Numbers, flags and `exec` are passed over. So the words are `python` and `train.py`, or `handler` and its
// name.
std::uint64_t kind_of(const JobLabels& job) {
  constexpr std::size_t bytes_read = 200;
  const auto is_letter = [](char c) {
    return std::isalpha(static_cast<unsigned char>(c)) != 0 || (c & 0x80) != 0;
  };
  const std::string command = job.value_of("command").substr(0, bytes_read) + ' ';
  std::uint64_t kind = core::mix(core::mix(1, job.value_of("batch")), job.value_of("handler"));
  std::string word;
  for (int words = 0; const char c : command) {
    if (is_letter(c) || std::string_view{"-_./"}.find(c) != std::string_view::npos) {
      word += c;
    } else if (c < '0' || c > '9') {
      const bool counts = std::ranges::any_of(word, is_letter) && word[0] != '-' && word != "exec";
      if (counts) kind = core::mix(kind, word);
      if (counts && ++words == 2) break;
      word.clear();
    }
  }
  return kind >> 33U | 1U;  // small enough to store cheaply, and never zero
}

// Returns the shorter of two limits on a run time, where zero means none.
core::Duration shorter(core::Duration one, core::Duration other) {
  return one == core::Duration::zero() || other == core::Duration::zero() ? one + other
                                                                          : std::min(one, other);
}

std::size_t index_in(const std::vector<std::string>& sorted, std::string_view name) {
  return static_cast<std::size_t>(std::ranges::lower_bound(sorted, name) - sorted.begin());
}

}  // namespace

double amount_in(const std::string& name, const std::string& value, text::DecimalMark mark) {
  return read(name, value, [&] {
    const double amount = text::parse_size(value, mark);
    if (!core::is_amount(amount)) throw std::invalid_argument("is not from 0 to 10^15");
    return amount;
  });
}

core::Duration duration_in(const std::string& name, const std::string& value, text::DecimalMark mark) {
  return read(name, value, [&] {
    const auto seconds = text::parse_duration(value, mark);
    if (seconds > limits::max_estimate) throw std::invalid_argument("is over a hundred years");
    return std::chrono::round<core::Duration>(seconds);
  });
}

KeyLayout::KeyLayout(const Spec& spec) : lends_(spec.lends()) {
  std::set<std::string> labels;
  for (const auto& [name, node] : spec.nodes) {
    if (!node.is_leaf()) labels.insert(node.by);
  }
  const std::set<std::string> resources = spec.resources();
  labels_.assign(labels.begin(), labels.end());
  resources_.assign(resources.begin(), resources.end());
}

std::size_t KeyLayout::label(std::string_view name) const { return index_in(labels_, name); }
std::size_t KeyLayout::resource(std::string_view name) const {
  return labels_.size() + index_in(resources_, name);
}

std::vector<Step> route_of(const Spec& spec, const KeyLayout& layout, const std::vector<std::string>& keys) {
  std::vector<Step> route;
  Path path;
  for (const NodeSpec* node = &spec.node(spec.root); !node->is_leaf();
       node = &spec.node(node->child_for(path.back()))) {
    path.push_back(keys[layout.label(node->by)]);
    route.push_back({path, node});
  }
  return route;
}

Classifier::Classifier(const Spec& spec)
    : spec_(spec),
      layout_(spec),
      cost_label_(spec.cost_label()),
      balances_(spec.balances()),
      learns_(spec.learns_runtimes()),
      by_estimate_(learns_ || spec.backfills_by_estimate()) {
  if (spec.charges_runtime()) estimate_labels_ = {"estimate"};
  if (by_estimate_ && !learns_) estimate_labels_ = {"estimate", "runtime", "timeout"};
}

Classified Classifier::classify(const JobLabels& job) const {
  Classified result{.keys = std::vector<std::string>(layout_.size())};
  bool lends = false;
  for (const std::string* name = &spec_.root; !name->empty();) {
    const NodeSpec& node = spec_.node(*name);
    take_demand(job, node.limit, "node", *name, result);
    lends = lends || node.lends;
    result.max_runtime = shorter(result.max_runtime, node.max_runtime);
    if (!node.pool.empty()) take_demand(job, spec_.pools.at(node.pool), "pool", node.pool, result);
    if (!node.label_of_cost().empty()) {
      const std::string value = label(job, cost_label_);
      result.cost = read(cost_label_, value, [&] { return cost_of(text::parse_quantity(value, job.mark)); });
    }
    if (node.order == Order::ordered_by) {
      const std::string value = label(job, node.by);
      const double key = value.empty()
                             ? std::numeric_limits<double>::infinity()
                             : read(node.by, value, [&] { return text::parse_quantity(value, job.mark); });
      result.sort = static_cast<std::int64_t>(detail::sortable(key) - detail::sortable(0));
    }
    if (node.is_leaf()) break;
    name = &node.child_for(result.keys[layout_.label(node.by)] = label(job, node.by));
  }

  result.outlook = outlook(job, result.max_runtime);
  result.outlook.may_borrow = lends && job.is_preemptible && job.stops < spec_.preemption.max_stops;
  if (result.outlook.may_borrow) result.keys.back() = "borrows";

  // A short job must not hide behind a page of long ones, so estimates split streams, by powers of two.
  if (by_estimate_) {
    const auto& [estimate, timeout, kind, may_borrow] = result.outlook;
    const core::Duration longest = estimate > core::Duration::zero() ? estimate : timeout;
    result.keys.push_back(std::to_string(std::bit_width(static_cast<std::uint64_t>(longest.count()))));
  }
  return result;
}

std::string Classifier::signature(bool sizes) const {
  const auto shown = [&](Resources capacity) {
    for (const auto& [name, amount] : capacity) capacity.set(name, sizes ? amount : 1);
    return to_string(capacity);
  };
  std::string text =
      fmt::format("{} {} {}", spec_.root, to_string(spec_.demand), fmt::join(estimate_labels_, " "));
  if (balances_) text += learns_ ? " learns" : " balances";
  for (const auto& [name, node] : spec_.nodes) {
    text += fmt::format("\n{} {} {} {} {} {} {}", name, node.is_leaf(), node.by, node.label_of_cost(),
                        node.each, node.pool, shown(node.limit.capacity));
    for (const auto& [key, child] : node.children) text += fmt::format(" {}={}", key, child);
    if (node.lends) text += fmt::format(" lends for {} stops", spec_.preemption.max_stops);
    if (node.max_runtime > core::Duration::zero()) text += fmt::format(" up to {}", node.max_runtime.count());
  }
  for (const auto& [name, pool] : spec_.pools) text += fmt::format("\n{} {}", name, shown(pool.capacity));
  for (const auto& [name, derived] : spec_.labels) {
    text += fmt::format("\n{} {}", name, derived.from);
    for (const auto& [least, threshold] : derived.at_least)
      text += fmt::format(" {}={}", threshold.name, least);
  }
  return text;
}

// A label that the policy derives wins over a column of the same name, so a job cannot choose its own value.
std::string Classifier::label(const JobLabels& job, const std::string& name) const {
  const auto found = spec_.labels.find(name);
  if (found == spec_.labels.end()) return job.value_of(name);
  const auto& [from, at_least] = found->second;
  const std::string value = job.value_of(from);
  return read(from, value, [&, &thresholds = at_least] {
    const auto above = thresholds.upper_bound(text::parse_quantity(value, job.mark));
    if (above != thresholds.begin()) return std::prev(above)->second.name;
    throw std::invalid_argument("is below every threshold of the label " + text::quote(name));
  });
}

void Classifier::take_demand(const JobLabels& job, const LimitSpec& limit, std::string_view kind,
                             const std::string& owner, Classified& result) const {
  for (const Resources::Item& most : limit.capacity) {
    const std::string value = job.value_of(most.name);
    const double demand = value.empty() ? spec_.demand[most.name] : amount_in(most.name, value, job.mark);
    if (core::to_amount(demand) > core::to_amount(most.amount)) {
      const bool at_root = kind == "node" && owner == spec_.root;
      const std::string whose = at_root ? "" : fmt::format(" of the {} {}", kind, text::quote(owner));
      throw NeverFits(fmt::format("it needs {} {}, but the limit{} is {}", core::shown(demand),
                                  text::printable(most.name), whose, core::shown(most.amount)));
    }
    result.keys[layout_.resource(most.name)] = core::shown(core::from_amount(core::to_amount(demand)));
  }
}

core::Outlook Classifier::outlook(const JobLabels& job, core::Duration max_runtime) const {
  core::Outlook found{.kind = balances_ ? 1U : 0U};
  for (const std::string& name : estimate_labels_) {
    const std::string value = job.value_of(name);
    if (value.empty()) continue;
    found.estimate = duration_in(name, value, job.mark);
    break;
  }
  if (learns_) found.kind = kind_of(job);
  if (!learns_ && max_runtime == core::Duration::zero()) return found;
  const std::string timeout = job.value_of("timeout");
  found.timeout =
      shorter(max_runtime, timeout.empty() ? core::Duration{} : duration_in("timeout", timeout, job.mark));
  if (found.estimate > core::Duration::zero() || (by_estimate_ && !learns_))
    found.estimate = shorter(found.estimate, found.timeout);
  return found;
}

}  // namespace fairfeed::policy
