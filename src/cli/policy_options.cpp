#include "cli/policy_options.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "cli/flag.h"
#include "cli/input.h"
#include "core/amount.h"
#include "core/limits.h"
#include "core/units.h"
#include "policy/read.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/spelling.h"
#include "text/utf8.h"
#include "workload/lines.h"

namespace fairfeed::cli {
namespace {

using policy::NodeSpec;

std::string text_of(Input& input) {
  workload::Problems problems;
  workload::Lines lines{input.name(), [&](std::span<char> buffer) { return input.read(buffer); }, problems};
  std::string whole;
  for (std::string line; lines.next(line);) {
    whole.append(line).append("\n");
    if (whole.size() <= limits::max_policy_bytes) continue;
    problems.stop(lines.where(), fmt::format("the file is over the limit of {} bytes for a policy",
                                             text::format_count(limits::max_policy_bytes)));
  }
  problems.throw_if_any();
  return whole;
}

// NAME=N. `read` throws std::invalid_argument with a phrase about the number.
template <class Read>
std::pair<std::string, double> pair_in(std::string_view flag, std::string_view value, std::string_view form,
                                       Read read) {
  const std::size_t equals = value.rfind('=');
  const std::string name{text::trimmed(value.substr(0, equals))};
  if (equals == std::string_view::npos || name.empty())
    refuse_flag(flag, value, fmt::format("write {}", form));
  const std::string_view number = value.substr(equals + 1);
  try {
    return {name, read(number)};
  } catch (const std::invalid_argument& error) {
    refuse_flag(flag, value, fmt::format("{} {}; write {}", text::quote(number), error.what(), form));
  }
}

bool shares_by_user(const NodeSpec& node) { return node.has_shares() && node.by == "user"; }
bool is_fair_share(const NodeSpec& node) { return node.order == policy::Order::fair_share; }

std::vector<NodeSpec*> nodes_for(policy::Spec& spec, bool (*wanted)(const NodeSpec&), std::string_view flag,
                                 std::string_view value, std::string_view kind) {
  std::vector<NodeSpec*> nodes;
  for (auto& [name, node] : spec.nodes) {
    if (wanted(node)) nodes.push_back(&node);
  }
  if (nodes.empty()) refuse_flag(flag, value, fmt::format("this policy has no {}; leave the flag out", kind));
  return nodes;
}

std::vector<std::string> add_shares(policy::Spec& spec, const std::vector<std::string>& flags) {
  std::set<std::string> users;
  for (const std::string& flag : flags) {
    const auto [user, share] =
        pair_in("--share", flag, "USER=N, like --share ann=2", [](std::string_view text) {
          const double number = text::parse_number(text);
          if (core::is_share(number)) return number;
          throw std::invalid_argument("is not a share from 0.000001 to 1000000000");
        });
    if (!users.insert(user).second) refuse_flag("--share", flag, "this user has a share already");
    for (NodeSpec* node : nodes_for(spec, shares_by_user, "--share", flag, "node that gives users shares")) {
      node->sharing.shares[user] = share;
    }
  }
  return {users.begin(), users.end()};
}

// A policy that gives a demand has said what jobs need of the resources that it limits, if only by leaving
// one out.
void add_limits(policy::Spec& spec, const std::vector<std::string>& flags) {
  const std::set<std::string> known = spec.resources();
  const bool has_demand = !spec.demand.empty();
  std::set<std::string> named;
  for (const std::string& flag : flags) {
    const auto [written, amount] =
        pair_in("--limit", flag, "RESOURCE=N, like --limit cpus=8", [](std::string_view text) {
          const double number = text::parse_size(text);
          if (core::is_amount(number)) return number;
          throw std::invalid_argument("is not from 0 to 10^15");
        });
    const std::string name = text::folded(written);
    if (!text::is_utf8(written)) refuse_flag("--limit", flag, "this name is not UTF-8");
    if (!named.insert(name).second) refuse_flag("--limit", flag, "this resource has a limit already");
    if (!(has_demand && known.contains(name)) && !spec.demand.contains(name)) spec.demand.set(name, 1);
    spec.nodes.at(spec.root).limit.capacity.set(name, amount);
  }
}

}  // namespace

policy::Spec load_policy(const std::string& name) {
  if (std::optional<policy::Spec> spec = policy::built_in(name)) return std::move(*spec);
  std::error_code unreadable;
  if (name != "-" && name.find_first_of("./") == std::string::npos &&
      !std::filesystem::exists(name, unreadable)) {
    throw text::InputError(
        fmt::format("fairfeed: there is no policy file {}, and none of that name is built in; {}",
                    text::quote(name), text::suggestion(name, policy::built_in_names())));
  }
  Input input{name, nullptr};
  return policy::read_policy(input.name(), text_of(input));
}

PolicyOptions::PolicyOptions(const PolicyFlags& flags)
    : spec(load_policy(flags.policy.value_or("fair"))), users_named(add_shares(spec, flags.shares)) {
  add_limits(spec, flags.limits);
  if (flags.burst) {
    const std::int64_t burst = whole_flag("--burst", *flags.burst, 0, limits::max_burst);
    for (NodeSpec* node : nodes_for(spec, is_fair_share, "--burst", *flags.burst, "fair_share node")) {
      node->sharing.burst = burst;
    }
  }
  if (flags.charge) {
    const std::string charge = text::folded(*flags.charge);
    if (charge.empty()) refuse_flag("--charge", "''", "give jobs, runtime or the name of a column");
    for (NodeSpec* node : nodes_for(spec, is_fair_share, "--charge", *flags.charge, "fair_share node")) {
      node->set_charge(charge);
    }
  }
}

const FairShareOptions& PolicyOptions::user_sharing() const {
  const auto found =
      std::ranges::find_if(spec.nodes, [](const auto& node) { return shares_by_user(node.second); });
  return (found == spec.nodes.end() ? spec.node("") : found->second).sharing;
}

double share_of(const FairShareOptions& sharing, const std::string& key) {
  const auto found = sharing.shares.find(key);
  return found == sharing.shares.end() ? sharing.default_share : found->second;
}

}  // namespace fairfeed::cli
