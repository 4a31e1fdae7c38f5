#include "boinc/feed/slot_quota.h"

#include <algorithm>
#include <chrono>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "text/display.h"
#include "text/numbers.h"

namespace fairfeed::boinc {
namespace {

using namespace std::chrono_literals;

constexpr core::Duration least_patience = 250ms;
constexpr core::Duration most_patience = 1h;
constexpr core::Duration slowest_rounds = 1min;

const Path* node_at(const Route& route, std::size_t depth) {
  return route.empty() ? nullptr : &route[std::min(depth, route.size()) - 1].path;
}

}  // namespace

SlotQuota::SlotQuota(const Occupants& occupants, SetPaused set_paused, Log& log, core::Time now)
    : occupants_(occupants),
      set_paused_(std::move(set_paused)),
      log_(log),
      half_(occupants.size() / 2),
      now_(now),
      last_moved_(now) {}

void SlotQuota::see(std::span<const Occupant> taken, bool was_jammed, core::Time now) {
  now_ = now;
  if (taken.empty() && was_jammed) return;
  if (!taken.empty()) {
    const bool only_probes =
        std::ranges::all_of(taken, [&](const Occupant& one) { return probes_.contains(one.job.id); });
    if (only_probes && 2 * (now - last_probed_) <= last_probed_ - last_moved_) stall(taken);

    // The estimate grows at most fourfold at a time, so that one long outage does not delay later probes.
    lull_ = std::max(std::min(now - std::max(last_moved_, last_probed_), patience()), lull_ - lull_ / 16);
  }
  for (const Occupant& one : taken) {
    for (const Step& step : *one.route) {
      const auto stall = stalls_.find(step.path);
      if (stall != stalls_.end() && stall->second.until <= now) stalls_.erase(stall);
    }
  }
  last_moved_ = now;
  rounds_ = 0;
  probes_.clear();
  had_slots_.clear();
}

void SlotQuota::claimed(Id job, const Route& route) {
  if (probing_depth_ > 0) {
    probes_.insert(job);
    const Path* node = node_at(route, probing_depth_);
    if (node != nullptr && paused_.insert(*node).second) set_paused_(*node, true);
  } else if (allowance_ > 0 && stalled_on(route) != nullptr && --allowance_ == 0) {
    pause_only(all_stalled());
  }
}

Slots SlotQuota::cap() {
  std::erase_if(stalls_, [&](const auto& stall) { return now_ > stall.second.until + 16 * patience(); });
  Slots held = stalls_.empty()
                   ? Slots{}
                   : most_crowded_first([&](const Occupant& one) { return stalled_on(*one.route); });
  allowance_ = stalled_part_ - std::min(stalled_part_, held.size());
  pause_only(allowance_ == 0 ? all_stalled() : std::set<Path>{});
  held.resize(held.size() - std::min(stalled_part_, held.size()));
  return held;
}

bool SlotQuota::lift() {
  const bool any = !paused_.empty();
  allowance_ = 0;
  pause_only({});
  return any;
}

bool SlotQuota::is_still() const { return now_ - last_moved_ >= least_patience; }

Slots SlotQuota::spare(std::size_t count) const {
  Slots slots = most_crowded_first([](const Occupant& one) { return node_at(*one.route, SIZE_MAX); });
  slots.resize(std::min({slots.size(), count, std::max(half_, std::size_t{1})}));
  return slots;
}

// With more nodes than slots there is always another to probe, so the rounds back off while no job is taken.
bool SlotQuota::wants_probes() const {
  const core::Duration wait =
      std::min(patience() * (1 << std::min(rounds_, 8)), std::max(patience(), slowest_rounds));
  return now_ >= std::max(last_moved_, last_tried_) + wait;
}

// The jobs that are not probes keep half of the array. Beyond that, new probes replace old ones.
std::optional<Slots> SlotQuota::begin_probes(std::size_t depth) {
  std::set<Path> holders;
  for (const Path& path : had_slots_) {
    if (path.size() == depth) holders.insert(path);
  }
  bool deep_enough = false;
  for (const std::optional<Occupant>& one : occupants_) {
    if (!one || one->route->empty()) continue;
    deep_enough = deep_enough || one->route->size() >= depth;
    holders.insert(*node_at(*one->route, depth));
  }
  if (!deep_enough) return std::nullopt;
  had_slots_.insert(holders.begin(), holders.end());
  probing_depth_ = depth;
  pause_only(std::move(holders));

  const auto of_kind = [&](bool probes) {
    return most_crowded_first([&](const Occupant& one) {
      return probes_.contains(one.job.id) == probes ? node_at(*one.route, depth) : nullptr;
    });
  };
  Slots slots = of_kind(false);
  slots.resize(slots.size() - std::min(slots.size(), half_));
  for (const std::size_t slot : of_kind(true)) slots.push_back(slot);
  return slots;
}

void SlotQuota::end_probes(bool any) {
  probing_depth_ = 0;
  last_tried_ = now_;
  ++rounds_;
  if (any) {
    last_probed_ = now_;
  } else {
    had_slots_.clear();
  }
  lift();
}

Slots SlotQuota::one_of_each(std::size_t depth) const {
  std::map<Path, std::size_t> last;
  std::map<Path, int> counts;
  for (const std::size_t slot :
       most_crowded_first([&](const Occupant& one) { return node_at(*one.route, depth); })) {
    const Path& node = *node_at(*occupants_[slot].value().route, depth);
    last.try_emplace(node, slot);
    ++counts[node];
  }
  Slots slots;
  for (const auto& [node, slot] : last) {
    if (counts[node] > 1) slots.push_back(slot);
  }
  return slots;
}

void SlotQuota::stall(std::span<const Occupant> taken) {
  std::set<Path> innocent;
  const auto acquit = [&](const Occupant& one) {
    for (const Step& step : *one.route) innocent.insert(step.path);
  };
  std::ranges::for_each(taken, acquit);
  for (const std::optional<Occupant>& one : occupants_) {
    if (one && probes_.contains(one->job.id)) acquit(*one);
  }

  for (const std::optional<Occupant>& one : occupants_) {
    if (!one || stalled_on(*one->route) != nullptr) continue;
    const auto step =
        std::ranges::find_if(*one->route, [&](const Step& at) { return !innocent.contains(at.path); });
    if (step == one->route->end()) continue;
    Stall& stall = stalls_[step->path];
    const core::Duration length = patience() * (16 << (2 * std::min(stall.times++, 2)));
    stall.until = now_ + length;
    fresh_stall_ = true;
    stalled_part_ = (occupants_.size() -
                     static_cast<std::size_t>(
                         std::ranges::count(occupants_, false, &std::optional<Occupant>::has_value)) +
                     taken.size()) /
                    2;
    log_(Level::normal,
         "no host takes the jobs of {} {}; for {} they get at most half of the slots while others wait",
         step->parent->by, text::printable(fmt::format("{}", fmt::join(step->path, "/"))),
         text::format_duration(length));
  }
}

const Path* SlotQuota::stalled_on(const Route& route) const {
  for (const Step& step : route) {
    const auto stall = stalls_.find(step.path);
    if (stall != stalls_.end() && stall->second.until > now_) return &stall->first;
  }
  return nullptr;
}

std::set<Path> SlotQuota::all_stalled() const {
  std::set<Path> paths;
  for (const auto& [path, stall] : stalls_) {
    if (stall.until > now_) paths.insert(paths.end(), path);
  }
  return paths;
}

// Returns slots in eviction order: each time the lowest-ranked job of the group that has the most left, and
// on a tie the job that has been in the array longest. Jobs for which `group_of` is null are left out.
Slots SlotQuota::most_crowded_first(const GroupOf& group_of) const {
  std::map<Path, std::vector<std::tuple<std::int64_t, Id, core::Time, std::size_t>>> groups;
  for (std::size_t slot = 0; slot < occupants_.size(); ++slot) {
    const std::optional<Occupant>& one = occupants_[slot];
    if (const Path* group = one ? group_of(*one) : nullptr; one && group != nullptr) {
      groups[*group].emplace_back(-std::int64_t{one->job.priority}, one->job.workunit, one->since, slot);
    }
  }
  std::set<std::tuple<std::ptrdiff_t, core::Time, std::size_t>> ranked;
  for (auto& [group, jobs] : groups) {
    std::ranges::sort(jobs);
    std::ptrdiff_t rank = 0;
    for (const auto& [priority, workunit, since, slot] : jobs) ranked.emplace(rank--, since, slot);
  }
  Slots slots;
  slots.reserve(ranked.size());
  for (const auto& [rank, since, slot] : ranked) slots.push_back(slot);
  return slots;
}

core::Duration SlotQuota::patience() const { return std::clamp(4 * lull_, least_patience, most_patience); }

void SlotQuota::pause_only(std::set<Path> paths) {
  for (const Path& path : paused_) {
    if (!paths.contains(path)) set_paused_(path, false);
  }
  for (const Path& path : paths) {
    if (!paused_.contains(path)) set_paused_(path, true);
  }
  paused_ = std::move(paths);
}

}  // namespace fairfeed::boinc
