#include "boinc/feed/slot_quota.h"

#include <algorithm>
#include <cassert>
#include <tuple>

namespace fairfeed::boinc {

Slots most_crowded_first(const Occupants& occupants, const std::function<bool(const Occupant&)>& is_wanted,
                         Tie tie) {
  std::map<const Route*, std::vector<std::tuple<bool, std::int64_t, Id, core::Time, std::size_t>>> leaves;
  for (std::size_t slot = 0; slot < occupants.size(); ++slot) {
    if (const std::optional<Occupant>& one = occupants[slot]; one && is_wanted(*one)) {
      constexpr std::uint32_t golden_step =
          0x9e3779b9;  // its multiples spread evenly, however many are taken
      const Id age =
          tie == Tie::scattered ? Id{static_cast<std::uint32_t>(slot * golden_step)} : one->job.workunit;
      leaves[one->route.get()].emplace_back(!one->is_probe, -std::int64_t{one->job.priority}, age, one->since,
                                            slot);
    }
  }
  std::set<std::tuple<std::ptrdiff_t, core::Time, std::size_t>> ranked;
  for (auto& [leaf, jobs] : leaves) {
    std::ranges::sort(jobs);
    std::ptrdiff_t rank = 0;
    for (const auto& [is_in_turn, priority, workunit, since, slot] : jobs)
      ranked.emplace(rank--, since, slot);
  }
  Slots slots;
  slots.reserve(ranked.size());
  for (const auto& [rank, since, slot] : ranked) slots.push_back(slot);
  return slots;
}

SlotQuota::SlotQuota(const policy::Spec& spec, const Occupants& occupants, const Catalog& catalog,
                     SetPaused set_paused)
    : occupants_(occupants),
      catalog_(catalog),
      set_paused_(std::move(set_paused)),
      usable_(occupants.size()) {
  if (const std::string& pool = spec.node(spec.root).pool; !pool.empty()) {
    for (const auto& [resource, amount] : spec.pools.at(pool).capacity) {
      const double demand = spec.demand[resource];
      if (amount < demand * static_cast<double>(usable_)) usable_ = static_cast<std::size_t>(amount / demand);
    }
  }
}

Slots SlotQuota::divide(const Weights& weights) {
  if (weights.size() == 1) {
    parts_ = {{weights.begin()->first, occupants_.size()}};
    return {};
  }
  std::map<ClassId, std::size_t> wanted;
  for (const auto& [id, weight] : weights) wanted[id] = held_by(id) + catalog_.waiting_in(id);
  parts_ = apportion(usable_, weights, wanted);

  Slots excess;
  for (const auto& [id, part] : parts_) {
    if (held_by(id) <= part) continue;
    // A class's newest jobs lie side by side, where the last request emptied the slots. Giving up just those
    // would leave the classes in clumps, which would bias the evidence.
    const Slots held = most_crowded_first(
        occupants_, [of = id](const Occupant& one) { return one.host_class == of; }, Tie::scattered);
    excess.insert(excess.end(), held.begin(), held.end() - static_cast<std::ptrdiff_t>(part));
  }
  return excess;
}

std::size_t SlotQuota::room_of(ClassId id) const {
  const auto part = parts_.find(id);
  return part == parts_.end() ? 0 : part->second - std::min(part->second, held_by(id));
}

void SlotQuota::begin_turn(const Slots& offered) {
  room_.clear();
  for (const auto& [id, part] : parts_) room_[id] = parts_.size() == 1 ? SIZE_MAX : room_of(id);
  for (const std::size_t slot : offered) {
    if (parts_.size() > 1) ++room_[occupants_[slot].value().host_class];
  }
  for (const auto& [id, room] : room_) set_paused(id, room == 0);
}

void SlotQuota::claimed(ClassId id) {
  std::size_t& room = room_.at(id);
  assert(room > 0);
  if (--room == 0) set_paused(id, true);
}

std::size_t SlotQuota::held_by(ClassId id) const {
  return static_cast<std::size_t>(std::ranges::count_if(
      occupants_, [&](const std::optional<Occupant>& one) { return one && one->host_class == id; }));
}

void SlotQuota::set_paused(ClassId id, bool paused) {
  if (paused ? paused_.insert(id).second : paused_.erase(id) > 0) set_paused_(in_class(id), paused);
}

}  // namespace fairfeed::boinc
