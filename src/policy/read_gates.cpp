#include "policy/read_gates.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "core/amount.h"
#include "core/bucket.h"
#include "core/limits.h"
#include "policy/rate.h"
#include "text/numbers.h"
#include "text/utf8.h"

namespace fairfeed::policy {
namespace {

// If the rate names a label, as in "1000 tokens/m", that is stored in `label`.
Rate read_rate(const Document& document, const toml::node& value, std::string& label) {
  constexpr std::string_view advice = R"(write one like "100/s", "5/m", "1/30s" or "1000 tokens/m")";
  const std::string written = document.string(value, "100/s");
  Rate rate;
  std::string unit;
  try {
    rate = parse_rate(written, unit);
  } catch (const std::invalid_argument&) {
    document.refuse(value, text::quote(written) + " is not a rate", advice);
  }
  if (rate.counts_cost && !label.empty() && label != unit)
    document.refuse(value, "a job has one cost, and that is " + text::quote(label), "count that, or jobs");
  if (rate.counts_cost) label = unit;
  return rate;
}

}  // namespace

Resources read_amounts(const Document& document, const toml::node& value) {
  constexpr std::string_view advice = R"(write a number from 0 to 10^15, or a size like "8G")";
  const toml::table& table = document.table(value, "{ cpus = 4 }");
  if (table.size() > limits::max_policy_resources) {
    document.refuse(value,
                    fmt::format("this is over the limit of {} resources", limits::max_policy_resources),
                    "leave some out");
  }
  Resources amounts;
  for (const auto& [key, entry] : table) {
    const std::string name = text::folded(key.str());
    if (name.empty() || amounts.contains(name)) {
      document.refuse(key, "this resource needs a name of its own", "names are read in any case");
    }
    const double amount = document.number(
        entry, [](auto& text) { return text::parse_size(text); }, advice);
    if (!core::is_amount(amount)) document.refuse(entry, "this amount is impossible", advice);
    amounts.set(name, amount);
  }
  return amounts;
}

LimitSpec read_limit(const Document& document, const toml::table& table) {
  LimitSpec limit;
  Backfill& backfill = limit.backfill;
  if (const toml::node* value = table.get("limit")) {
    limit.capacity = read_amounts(document, *value);
    if (limit.capacity.empty()) document.refuse(*value, "this limit is empty", "write one like { cpus = 4 }");
  }
  if (const toml::node* value = table.get("backfill")) {
    backfill.mode = static_cast<Backfill::Mode>(
        document.choice(*value, "backfill", {backfill_names.begin(), backfill_names.end()}));
  }
  for (const char* key : {"max_bypass", "max_lead"}) {
    if (!table.contains(key) || backfill.mode == Backfill::Mode::bounded) continue;
    document.refuse(table.find(key)->first, fmt::format("{} is only for bounded backfill", key), "remove it");
  }
  if (const toml::node* value = table.get("max_bypass")) {
    backfill.max_bypass = document.whole(*value, 0, std::numeric_limits<std::int64_t>::max());
  }
  if (const toml::node* value = table.get("max_lead")) {
    constexpr std::string_view advice = R"(write a usage above 0: a number, or a duration like "10m")";
    backfill.max_lead = document.number(
        *value, [](auto& text) { return text::parse_duration(text).count(); }, advice);
    if (!(backfill.max_lead > 0)) document.refuse(*value, "this lead is impossible", advice);
  }
  return limit;
}

std::vector<Rate> read_rates(const Document& document, const toml::table& table, std::string& cost_label) {
  const toml::node* value = table.get("rate");
  std::int64_t burst = 0;
  if (const auto found = table.find("rate_burst"); found != table.end()) {
    if (value == nullptr)
      document.refuse(found->first, "rate_burst needs a rate", R"(add one like rate = "100/s")");
    burst = document.whole(found->second, 1, limits::max_burst);
  }
  if (value == nullptr) return {};
  std::vector<const toml::node*> values{value};
  if (value->is_array() && !value->as_array()->empty()) {
    values.clear();
    for (const toml::node& each : *value->as_array()) values.push_back(&each);
  }
  std::vector<Rate> rates;
  rates.reserve(values.size());
  for (const toml::node* each : values) rates.push_back(read_rate(document, *each, cost_label));

  const bool burst_is_of_cost = std::ranges::all_of(rates, &Rate::counts_cost);
  for (std::size_t index = 0; index < rates.size(); ++index) {
    if (rates[index].counts_cost == burst_is_of_cost) rates[index].burst = burst;
    try {
      static_cast<void>(core::Bucket{rates[index]});
    } catch (const std::invalid_argument& error) {
      document.refuse(*values[index], "this rate is impossible", error.what());
    }
  }
  return rates;
}

core::Duration read_duration(const Document& document, const toml::node& value) {
  constexpr std::string_view advice = R"(write a duration of up to ten years, like "30s" or "12h")";
  const std::chrono::duration<double> time{document.number(
      value, [](auto& text) { return text::parse_duration(text).count(); }, advice)};
  if (std::isnan(time.count()) || time.count() < 0 || time > limits::max_timeout)
    document.refuse(value, "this duration is impossible", advice);
  return std::chrono::ceil<core::Duration>(time);
}

std::vector<core::Budget> read_budgets(const Document& document, const toml::node& value, Resources& limit) {
  constexpr std::string_view example = R"({ gpus = "500h", per = "30d" })";
  const std::string advice = fmt::format("write one like {}", example);
  const toml::table& table = document.table(value, example);
  if (!table.contains("per") || table.size() < 2 || table.size() > limits::max_policy_resources)
    document.refuse(value, "a budget has a period, and a time for some resources", advice);
  const core::Duration period = read_duration(document, table.find("per")->second);
  if (period < limits::min_period) document.refuse(value, "this budget's period is under a second", advice);
  std::vector<core::Budget> budgets;
  for (const auto& [key, entry] : table) {
    if (key.str() == "per") continue;
    if (!entry.is_string()) document.refuse(entry, "this time needs a unit", advice);
    const double seconds = document.number(
        entry, [](auto& text) { return text::parse_duration(text).count(); }, advice);
    const std::string name = text::folded(key.str());
    if (seconds <= 0 || seconds > limits::max_amount || name.empty() ||
        std::ranges::count(budgets, name, &core::Budget::resource) > 0)
      document.refuse(entry, "this budget is impossible", advice);
    budgets.push_back({name, seconds, period});
    if (!limit.contains(name)) limit.set(name, limits::max_amount);
  }
  return budgets;
}

core::PreemptionRules read_preemption(const Document& document, const toml::node& value) {
  const toml::table& table = document.table(value, "[preemption]");
  if (const auto misplaced = table.find("max_runtime"); misplaced != table.end())
    document.refuse(misplaced->first, "max_runtime is a key of a node",
                    "move it to the root, or to the node whose jobs it is for");
  document.allow_only(
      table, {"min_runtime", "min_runtime_wide", "min_wait", "restart_cost", "max_stops", "max_lost"});
  core::PreemptionRules rules;
  for (const auto& [key, time] : {std::pair{"min_runtime", &rules.min_runtime},
                                  {"min_runtime_wide", &rules.min_runtime_wide},
                                  {"min_wait", &rules.min_wait},
                                  {"restart_cost", &rules.restart_cost}}) {
    if (const toml::node* given = table.get(key)) *time = read_duration(document, *given);
  }
  if (const toml::node* given = table.get("max_stops"))
    rules.max_stops = static_cast<int>(document.whole(*given, 0, limits::max_stops));
  if (const toml::node* given = table.get("max_lost")) {
    constexpr std::string_view advice = "write a fraction from 0 to 1, like 0.01";
    rules.max_lost = document.number(
        *given, [](auto& text) { return text::parse_number(text); }, advice);
    if (std::isnan(rules.max_lost) || rules.max_lost < 0 || rules.max_lost > 1)
      document.refuse(*given, "this fraction is impossible", advice);
  }
  return rules;
}

}  // namespace fairfeed::policy
