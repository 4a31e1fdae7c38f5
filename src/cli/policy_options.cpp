#include "cli/policy_options.h"

#include <algorithm>
#include <filesystem>
#include <functional>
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
#include "text/say.h"
#include "text/spelling.h"
#include "text/utf8.h"
#include "workload/lines.h"

namespace fairfeed::cli {
namespace {

using policy::NodeSpec;

// Parses NAME=N. If the number is invalid, `read` throws std::invalid_argument with a phrase that says why.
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

bool is_fair_share(const NodeSpec& node) { return node.order == policy::Order::fair_share; }

std::vector<NodeSpec*> nodes_for(policy::Spec& spec, const std::function<bool(const NodeSpec&)>& wanted,
                                 std::string_view flag, std::string_view value, std::string_view kind) {
  std::vector<NodeSpec*> nodes;
  for (auto& [name, node] : spec.nodes) {
    if (wanted(node)) nodes.push_back(&node);
  }
  if (nodes.empty()) refuse_flag(flag, value, fmt::format("this policy has no {}; leave the flag out", kind));
  return nodes;
}

// By default a job needs 1 of each resource in --limit. But if the policy sets `demand` and already knows the
// resource, leaving it out of `demand` was deliberate, so no default is added.
void add_limits(policy::Spec& spec, const Resources& capacity) {
  const std::set<std::string> known = spec.resources();
  const bool has_demand = !spec.demand.empty();
  for (const auto& [name, amount] : capacity) {
    if (!(has_demand && known.contains(name)) && !spec.demand.contains(name)) spec.demand.set(name, 1);
    spec.nodes.at(spec.root).limit.capacity.set(name, amount);
  }
}

}  // namespace

PolicyText load_policy_text(const std::string& name) {
  if (const std::optional<std::string_view> text = policy::built_in_text(name))
    return {name, std::string{*text}};
  std::error_code unreadable;
  if (name != "-" && name.find_first_of("./") == std::string::npos &&
      !std::filesystem::exists(name, unreadable)) {
    throw text::InputError(
        fmt::format("fairfeed: there is no policy file {}, and none of that name is built in; {}",
                    text::quote(name), text::suggestion(name, policy::built_in_names())));
  }
  return load_text(name);
}

PolicyText load_text(const std::string& path) {
  Input input{path, nullptr};
  workload::Problems problems;
  workload::Lines lines{input.name(), [&](std::span<char> buffer) { return input.read(buffer); }, problems};
  return {input.name(), lines.rest(limits::max_policy_bytes)};
}

policy::Spec load_policy(const std::string& name) {
  const PolicyText file = load_policy_text(name);
  return policy::read_policy(file.name, file.text);
}

std::map<std::string, double> parse_shares(const std::vector<std::string>& flags) {
  std::map<std::string, double> shares;
  for (const std::string& flag : flags) {
    const auto share = pair_in("--share", flag, "USER=N, like --share ann=2", [](std::string_view text) {
      const double number = text::parse_number(text);
      if (core::is_share(number)) return number;
      throw std::invalid_argument("is not a share from 0.000001 to 1000000000");
    });
    if (!shares.insert(share).second) refuse_flag("--share", flag, "this user has a share already");
  }
  return shares;
}

Resources parse_amounts(std::string_view name, const std::vector<std::string>& flags) {
  Resources capacity;
  for (const std::string& flag : flags) {
    const auto [written, amount] =
        pair_in(name, flag, fmt::format("RESOURCE=N, like {} cpus=8", name), [](std::string_view text) {
          const double number = text::parse_size(text);
          if (core::is_amount(number)) return number;
          throw std::invalid_argument("is not from 0 to 10^15");
        });
    const std::string resource = text::folded(written);
    if (!text::is_utf8(written)) refuse_flag(name, flag, "this name is not UTF-8");
    if (capacity.contains(resource)) refuse_flag(name, flag, "this resource has a limit already");
    capacity.set(resource, amount);
  }
  return capacity;
}

void suggest_balanced(const std::vector<double>& mean_sizes) {
  if (mean_sizes.empty() || std::ranges::max(mean_sizes) <= 10 * std::ranges::min(mean_sizes)) return;
  text::say("fairfeed: these users' jobs differ much in size, so --policy balanced may serve them better");
}

void warn_of_bounds(const policy::Spec& spec) {
  if (!spec.has_bounds()) return;
  text::say("fairfeed: warning: only the proxy obeys max_waiting; here any number of jobs may wait");
}

bool gives_users_shares(const policy::Spec& spec) {
  return std::ranges::any_of(spec.nodes, [](const auto& node) { return node.second.gives_users_shares(); });
}

bool has_fair_share(const policy::Spec& spec) {
  return std::ranges::any_of(spec.nodes, [](const auto& node) { return is_fair_share(node.second); });
}

PolicyOptions::PolicyOptions(policy::Spec base, const PolicyFlags& flags)
    : spec(std::move(base)), shares(parse_shares(flags.shares)) {
  if (!shares.empty()) {
    for (NodeSpec* node : nodes_for(spec, &NodeSpec::gives_users_shares, "--share", flags.shares[0],
                                    "node that gives users shares")) {
      for (const auto& [user, share] : shares) node->sharing.shares[user] = share;
    }
  }
  add_limits(spec, parse_limits(flags.limits));
  if (flags.backfill) {
    const auto* mode = std::ranges::find(policy::backfill_names, text::folded(*flags.backfill));
    if (mode == policy::backfill_names.end())
      refuse_flag("--backfill", *flags.backfill, "write off, bounded or easy");
    spec.nodes.at(spec.root).limit.backfill.mode =
        static_cast<Backfill::Mode>(mode - policy::backfill_names.begin());
  }
  if (flags.burst) {
    const std::int64_t burst = whole_flag("--burst", *flags.burst, 0, limits::max_burst);
    for (NodeSpec* node : nodes_for(spec, is_fair_share, "--burst", *flags.burst, "fair_share node")) {
      node->sharing.burst = burst;
    }
  }
  if (flags.charge) {
    const std::string charge = text::folded(*flags.charge);
    if (charge.empty()) refuse_flag("--charge", "''", "give jobs, runtime, work or the name of a column");
    for (NodeSpec* node : nodes_for(spec, is_fair_share, "--charge", *flags.charge, "fair_share node")) {
      node->set_charge(charge);
    }
  }
}

const FairShareOptions& PolicyOptions::user_sharing() const {
  const auto found =
      std::ranges::find_if(spec.nodes, [](const auto& node) { return node.second.gives_users_shares(); });
  return (found == spec.nodes.end() ? spec.node("") : found->second).sharing;
}

double share_of(const FairShareOptions& sharing, const std::string& key) {
  const auto found = sharing.shares.find(key);
  return found == sharing.shares.end() ? sharing.default_share : found->second;
}

}  // namespace fairfeed::cli
