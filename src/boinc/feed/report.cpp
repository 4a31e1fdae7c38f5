#include "boinc/feed/report.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "text/display.h"
#include "text/numbers.h"

namespace fairfeed::boinc {
namespace {

constexpr std::size_t most_named = 5;

std::string list_of(std::span<const Id> ids) {
  if (ids.size() == 1) return std::to_string(ids[0]);
  if (ids.size() > most_named + 1)
    return fmt::format("{} and {} more", fmt::join(ids.first(most_named), ", "), ids.size() - most_named);
  return fmt::format("{} and {}", fmt::join(ids.first(ids.size() - 1), ", "), ids.back());
}

// BOINC's bounds are in bytes, and its own messages count in powers of 1,024.
std::string size_of(double bytes) {
  constexpr std::array units{"bytes", "KB", "MB", "GB", "TB", "PB"};
  std::size_t unit = 0;
  for (; bytes >= 1'000 && unit + 1 < units.size(); ++unit) bytes /= 1'024;
  return fmt::format("{:.3g} {}", bytes, units.at(unit));
}

// The numbers are those of BOINC's sched/hr.cpp, in which the system counts in steps of 128.
std::string name_of_hr_class(int hr_class) {
  constexpr std::array systems{"", "", " on Linux", " on Windows", " on macOS", " on FreeBSD", " on Android"};
  const auto system = static_cast<std::size_t>(hr_class / 128);
  return std::to_string(hr_class) + (system < systems.size() ? systems.at(system) : "");
}

std::string time_of(double seconds) {
  return text::format_duration(std::chrono::seconds{std::llround(std::clamp(seconds, 0.0, 1e10))});
}

Range range_of(const std::vector<const Group*>& batches, Range Group::*bound) {
  Range range;
  for (const Group* one : batches) range.add(one->*bound);
  return range;
}

std::string shown(const Range& range, std::string (*format)(double)) {
  const std::string least = format(range.least);
  return least == format(range.most) ? least : least + " to " + format(range.most);
}

// A bound is named only if it asks more of a host than the `usual` batches do, which hosts are taking.
std::vector<std::pair<std::string, std::string>> common_to(const std::vector<const Group*>& batches,
                                                           const std::vector<const Group*>& usual,
                                                           const Apps& apps) {
  const Group& first = *batches.front();
  const auto share = [&](auto Traits::*trait) {
    return std::ranges::all_of(batches,
                               [&](const Group* one) { return one->traits.*trait == first.traits.*trait; });
  };
  std::set<Id> ids;
  for (const Group* one : batches) ids.insert(one->batch);

  std::vector<std::pair<std::string, std::string>> common;
  if (std::ranges::all_of(batches, [&](const Group* one) { return one->app == first.app; }) &&
      apps.contains(first.app))
    common.emplace_back("app", text::printable(apps.at(first.app).name));
  if (!ids.contains(0)) common.emplace_back("batch", list_of(std::vector(ids.begin(), ids.end())));
  for (const auto& [name, bound] :
       {std::pair{"memory_bound", &Group::memory_bound}, {"disk_bound", &Group::disk_bound}}) {
    if (range_of(batches, bound).most > range_of(usual, bound).most)
      common.emplace_back(name, shown(range_of(batches, bound), size_of));
  }
  if (!usual.empty() &&
      range_of(batches, &Group::delay_bound).least < range_of(usual, &Group::delay_bound).least)
    common.emplace_back("delay_bound", shown(range_of(batches, &Group::delay_bound), time_of));
  if (share(&Traits::hr_class) && first.traits.hr_class != 0)
    common.emplace_back("redundancy_class", name_of_hr_class(first.traits.hr_class));
  if (share(&Traits::app_version) && first.traits.app_version != 0)
    common.emplace_back("app_version", std::to_string(first.traits.app_version));
  if (share(&Traits::version_number) && first.traits.version_number != 0)
    common.emplace_back("version_number", std::to_string(first.traits.version_number));
  if (share(&Traits::size_class) && first.traits.size_class >= 0 && apps.contains(first.app) &&
      apps.at(first.app).has_size_classes)
    common.emplace_back("size_class", std::to_string(first.traits.size_class));
  if (share(&Traits::needs_reliable_host) && first.traits.needs_reliable_host) {
    common.emplace_back("priority", "for reliable hosts");
  } else if (share(&Traits::is_boosted) && first.traits.is_boosted) {
    common.emplace_back("priority", "boosted");
  }
  return common;
}

}  // namespace

std::string ClassState::whose() const {
  std::vector<Id> ids;
  ids.reserve(users.size());
  for (const auto& [user, count] : users) ids.push_back(user);
  std::vector<std::string> facts;
  for (auto [name, value] : common) {
    std::ranges::replace(name, '_', ' ');
    facts.push_back(fmt::format("{} {}", name, value));
  }
  return name_users(ids) + (facts.empty() ? "" : fmt::format(" ({})", fmt::join(facts, "; ")));
}

std::map<ClassId, ClassState> describe_classes(const HostClasses& classes, const Catalog& catalog,
                                               const Occupants& occupants) {
  std::map<ClassId, ClassState> states;
  std::map<ClassId, std::vector<const Group*>> batches;
  catalog.for_each_stream([&](const StreamInfo& stream) {
    if (catalog.paused().contains(stream.group->user)) return;
    ClassState& state = states[class_of(stream.id)];
    state.jobs += static_cast<std::int64_t>(stream.jobs);
    state.users[stream.group->user] += static_cast<std::int64_t>(stream.jobs);
    batches[class_of(stream.id)].push_back(stream.group.get());
  });
  for (const std::optional<Occupant>& one : occupants) {
    if (one && states.contains(one->host_class)) ++states[one->host_class].slots;
  }
  const std::vector<const Group*> none;
  const bool has_usual = states.size() > 1 && batches.contains(classes.busiest());
  for (auto& [id, state] : states) {
    state.taken = classes.all().at(id).taken;
    state.untaken_since = classes.all().at(id).untaken_since;
    state.common =
        common_to(batches.at(id), has_usual ? batches.at(classes.busiest()) : none, catalog.apps());
  }
  return states;
}

std::string name_users(const std::vector<Id>& users) {
  return users.empty() ? "nobody" : (users.size() == 1 ? "user " : "users ") + list_of(users);
}

std::string describe(const Quotas::Change& change) {
  const auto shown = [](std::optional<double> quota) { return quota ? fmt::format("{}", *quota) : "none"; };
  return fmt::format("the quota of user {} changed from {} to {}", change.user, shown(change.from),
                     shown(change.to));
}

}  // namespace fairfeed::boinc
