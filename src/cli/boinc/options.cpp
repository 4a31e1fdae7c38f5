#include "cli/boinc/options.h"

#include <algorithm>
#include <array>
#include <sstream>
#include <stdexcept>

#include <climits>
#include <fmt/format.h>

#include "boinc_data.h"
#include "cli/flag.h"
#include "cli/policy_options.h"
#include "policy/read.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/spelling.h"

namespace fairfeed::cli {
namespace {

using boinc::JobOrder;

constexpr std::array<std::pair<const char*, JobOrder>, 6> order_flags{
    {{"--priority_order", JobOrder::priority},
     {"--priority_order_create_time", JobOrder::priority},
     {"--batch_accel", JobOrder::priority},
     {"--priority_asc", JobOrder::priority_ascending},
     {"--random_order", JobOrder::random_column},
     {"--random_order_db", JobOrder::shuffled}}};

std::optional<JobOrder> order_in(const BoincFlags& flags) {
  const std::pair<const char*, JobOrder>* chosen = nullptr;
  for (const auto& order : order_flags) {
    if (!flags.switches.contains(order.first)) continue;
    if (chosen != nullptr && chosen->second != order.second) {
      throw text::InputError(
          fmt::format("{} and {} ask for two orders; keep one", chosen->first, order.first));
    }
    chosen = &order;
  }
  return chosen == nullptr ? std::nullopt : std::optional{chosen->second};
}

// An order flag with no policy and no --user puts all jobs in a single queue, as in the stock feeder.
std::string policy_name(const BoincFlags& flags) {
  const bool by_app = flags.switches.contains("--allapps");
  const bool by_batch = flags.switches.contains("--by_batch");
  if (by_app && by_batch) {
    throw text::InputError(
        "--allapps and --by_batch are two policies; keep one, or give --policy a file with a node by app "
        "over a node by batch");
  }
  if (flags.policy && (by_app || by_batch)) {
    throw text::InputError(
        fmt::format("{} is a policy too; keep that or --policy", by_app ? "--allapps" : "--by_batch"));
  }
  if (by_app || by_batch) return by_app ? "allapps" : "by-batch";
  return flags.policy.value_or(order_in(flags) && flags.users.empty() ? "fifo" : "fair");
}

policy::Spec boinc_policy(const std::string& name, const boinc::Project& project) {
  std::vector<std::string_view> known = policy::built_in_names();
  if (std::ranges::find(known, name) != known.end()) return load_policy(name);
  for (const boinc::shipped::File& file : boinc::shipped::policies) {
    if (file.name == name) return policy::read_policy(name, file.text);
    known.push_back(file.name);
  }
  const std::filesystem::path path = boinc::in_project(project.folder, name);
  if (std::error_code unreadable; !std::filesystem::exists(path, unreadable)) {
    refuse_flag("--policy", name,
                "there is no such file, here or in the project, and no such policy is built in; " +
                    text::suggestion(name, known));
  }
  return load_policy(path.string());
}

boinc::Modulus modulus_in(std::string_view flag, const std::vector<std::string>& values) {
  if (values.empty()) return {};
  const std::int64_t divisor = whole_flag(flag, values.at(0), 1, INT_MAX);
  return {divisor, whole_flag(flag, values.at(1), 0, divisor - 1)};
}

std::set<boinc::Id> ids_in(std::string_view flag, const std::vector<std::string>& lists) {
  std::set<boinc::Id> ids;
  for (const std::string& list : lists) {
    std::istringstream items{list + ","};
    for (std::string item; std::getline(items, item, ',');) ids.insert(whole_flag(flag, item, 0, INT64_MAX));
  }
  return ids;
}

// The stock feeder reads a bare number as minutes, and feeder_user as seconds.
std::optional<core::Duration> purge_in(const BoincFlags& flags) {
  if (!flags.purge_stale) return std::nullopt;
  const std::string& value = *flags.purge_stale;
  const core::Duration age = duration_flag("--purge_stale", value);
  if (age == core::Duration::zero()) return std::nullopt;
  const bool from_stock = !flags.switches.empty() || !flags.mod.empty() || !flags.wmod.empty() ||
                          !flags.appids.empty() || flags.sleep_interval;
  if (from_stock && value.find_first_not_of("0123456789.") == std::string::npos) {
    refuse_flag(
        "--purge_stale", value,
        fmt::format(
            "this is seconds here, but minutes to the stock feeder, whose flags you use; write {0}m or {0}s",
            value));
  }
  return age;
}

}  // namespace

int debug_level(const BoincFlags& flags) {
  return static_cast<int>(whole_flag("-d", flags.debug_level.value_or("3"), 0, INT_MAX));
}

boinc::Settings settings_from(const BoincFlags& flags, const boinc::Project& project) {
  const std::string name = policy_name(flags);
  boinc::Settings settings{.spec = boinc::adapt_policy(boinc_policy(name, project), name),
                           .selection = {.users = ids_in("--user", flags.users),
                                         .apps = ids_in("--appids", flags.appids),
                                         .results = modulus_in("--mod", flags.mod),
                                         .workunits = modulus_in("--wmod", flags.wmod),
                                         .only_weighted_apps = name == "allapps" || name == "apps-then-users",
                                         .order = order_in(flags).value_or(JobOrder::priority)},
                           .purge_after = purge_in(flags)};
  if (flags.sleep_interval) {
    settings.look_every =
        std::max(settings.look_every, duration_flag("--sleep_interval", *flags.sleep_interval));
  }
  return settings;
}

}  // namespace fairfeed::cli
