#include "sim/fleet.h"

#include <algorithm>

#include "core/limits.h"

namespace fairfeed::sim {

// The changes are first played through once, to find the most that the machines ever have.
Fleet::Fleet(core::Tree& tree, const Setup& setup) : tree_(tree), changes_(setup.machine_changes) {
  for (const MachineSpec& machine : setup.machines) {
    set(slots_.size(), machine,
        static_cast<std::int64_t>(machine.slots > 0 ? machine.slots : limits::max_simulated_jobs));
  }
  if (setup.weighs_slots && empty() && changes_.empty()) tree.set_slots(setup.max_running);
  peak_ = tree.fleet();
  while (!changes_.empty()) {
    change_until(next_change());
    const core::Nodes::Fleet& now = tree.fleet();
    peak_.slots = std::max(peak_.slots, now.slots);
    peak_.resources.resize(now.resources.size());
    for (std::size_t id = 0; id < now.resources.size(); ++id)
      peak_.resources[id] = std::max(peak_.resources[id], now.resources[id]);
  }
  changes_ = setup.machine_changes;
  for (std::size_t machine = 0; machine < slots_.size() && !changes_.empty(); ++machine) set(machine, {}, 0);
}

void Fleet::change_until(Duration now) {
  for (; next_change() <= now; changes_ = changes_.subspan(1))
    set(changes_[0].machine, changes_[0].to, static_cast<std::int64_t>(changes_[0].to.slots));
}

void Fleet::offer() {
  for (std::size_t machine = 0; machine < slots_.size(); ++machine) {
    if (const std::size_t free = free_slots(machine).value_or(0); free > 0)
      tree_.machines().offer(core::MachineId{machine}, free);
  }
}

std::optional<std::size_t> Fleet::free_slots(std::size_t machine) const {
  if (slots_[machine] == 0) return std::nullopt;
  return static_cast<std::size_t>(std::max<std::int64_t>(slots_[machine] - running_[machine], 0));
}

std::size_t Fleet::likeliest_for(const core::Node& line) {
  std::size_t likeliest = 0;
  std::tuple<bool, bool, bool> best;
  for (std::size_t machine = 0; machine < slots_.size(); ++machine) {
    const core::Limit& limit = *tree_.machines().limit_of(core::MachineId{machine});
    const std::tuple fit{limit.could_hold(shape_of(line)), limit.has_room_for(shape_of(line)),
                         free_slots(machine) > 0U};
    if (fit <= best) continue;
    best = fit;
    likeliest = machine;
  }
  return likeliest;
}

void Fleet::set(std::size_t machine, const MachineSpec& spec, std::int64_t slots) {
  slots_.resize(std::max(slots_.size(), machine + 1));
  running_.resize(slots_.size());
  slots_[machine] = slots;
  tree_.machines().set(core::MachineId{machine}, spec.has, spec.slots);
}

}  // namespace fairfeed::sim
