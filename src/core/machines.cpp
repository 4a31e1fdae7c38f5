#include "core/machines.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace fairfeed::core {
namespace {

// One machine holds few jobs, so under bounded backfill its head is overdue after this part of max_bypass.
constexpr std::int64_t bypass_divisor = 8;

bool is_counted(const Limit::Stock& stock) {
  static const Amount never_used_up = to_amount(inexhaustible);
  return stock.capacity < never_used_up && !stock.is_threshold;
}

}  // namespace

bool Machines::Machine::is_drawn_on_by(const Shape& shape) const {
  return std::ranges::any_of(
      limit.stocks(), [&](const Limit::Stock& stock) { return shape[stock.id] > 0 && is_counted(stock); });
}

void Machines::set(MachineId id, const Resources& has, std::size_t slots,
                   const std::shared_ptr<const HandlerSet>& handlers) {
  Machine& machine = *at(id);
  if (machine.slots == slots && machine.has == has && machine.limit.handlers == handlers) return;
  assert(machine.open == 0);
  set_handlers(machine, handlers);
  count_in_fleet(machine, -1);
  machine.has = has;
  machine.slots = slots;
  const std::size_t known = nodes_.shapes().needs().size();
  for (const auto& [name, amount] : has) nodes_.shapes().id_of_need(name);
  fill_stocks(machine);
  count_in_fleet(machine, 1);
  if (nodes_.shapes().needs().size() == known) return;
  // This machine has a resource that is new to those that are on offer already. If that is time, they have it
  // too, which changes their states.
  for (const auto& [state, group] : std::exchange(open_, {})) {
    for (Machine* other : group) {
      add_missing_stocks(*other);
      open_[state_of(*other)].push_back(other);
    }
  }
}

void Machines::remove(MachineId id) {
  const auto gone = machines_.extract(id);
  if (!gone) return;
  assert(gone.mapped()->open == 0);
  count_in_fleet(*gone.mapped(), -1);
  set_handlers(*gone.mapped(), nullptr);
}

void Machines::set_handlers(Machine& machine, const std::shared_ptr<const HandlerSet>& handlers) {
  if (handlers) nodes_.shapes().count_machine_with(*handlers, 1);
  if (const auto old = std::exchange(machine.limit.handlers, handlers))
    nodes_.shapes().count_machine_with(*old, -1);
}

void Machines::offer(MachineId id, std::size_t count) {
  Machine& machine = *at(id);
  if (count == 0) return;
  if (machine.open == 0) {
    add_missing_stocks(machine);
    join_group(machine);
  }
  machine.open += count;
}

void Machines::withdraw(MachineId id, std::size_t count) {
  Machine& machine = *at(id);
  if (machine.open > 0 && machine.open <= count) leave_group(machine);
  machine.open -= std::min(count, machine.open);
}

void Machines::withdraw_all() {
  drop_reservations();
  for (const auto& [state, group] : open_) {
    for (Machine* machine : group) machine->open = 0;
  }
  open_.clear();
}

Assignment Machines::find() {
  if (open_.empty()) return {};
  const bool shared_pools = nodes_.features.shared_pools;
  reserve();
  openings_.clear();
  candidates_.clear();
  const auto add = [&](Machine* machine) {
    assert(machine->limit.stocks().size() == nodes_.shapes().needs().size());
    openings_.push_back({&machine->limit, machine->is_reserved});
    candidates_.push_back(machine);
  };
  for (const auto& [state, group] : open_) {
    if (const auto first = std::ranges::find(group, false, &Machine::is_reserved); first != group.end())
      add(*first);
  }
  for (const Reservation& reservation : reservations_) add(reservation.machine);

  const Node* line = nodes_.features.takers ? search_.next_line_on(openings_, shared_pools)
                                            : search_.next_line(shared_pools);
  return line == nullptr ? Assignment{} : Assignment{line->jobs.first(), choose(shape_of(*line)).id};
}

std::vector<Node*> Machines::heads_passed(const Node& line, MachineId id) const {
  std::vector<Node*> heads;
  for (const Reservation& reservation : reservations_) {
    const Machine& machine = *machines_.at(id);
    if (machine.is_drawn_on_by(shape_of(line)) && machine.limit.could_hold(shape_of(*reservation.head)))
      heads.push_back(reservation.head);
  }
  return heads;
}

void Machines::take(const Job& job, MachineId id, Time started, std::uint64_t serial) {
  const std::shared_ptr<Machine>& shared = at(id);
  Machine& machine = *shared;
  add_missing_stocks(machine);
  const bool holds = machine.is_drawn_on_by(shape_of(*job.line));
  // A machine that is alone, and whose state stays the same, need not move to the back of its group.
  if (!holds && machine.open > 1 && open_.size() == 1 && open_.begin()->second.size() == 1) {
    --machine.open;
    return;
  }
  if (machine.open > 0) leave_group(machine);
  if (holds) {
    machine.limit.reserve();
    holders_.emplace(&job, shared);
    machine.limit.take(job, started, serial);
    ++machine.holders;
  }
  if (machine.open > 0 && --machine.open > 0) join_group(machine);
}

void Machines::give_back(const Job& job) {
  if (holders_.empty()) return;
  const auto holder = holders_.extract(&job);
  if (!holder) return;
  Machine& machine = *holder.mapped();
  assert(machine.open == 0);
  machine.limit.give_back(job);
  --machine.holders;
}

Limit* Machines::limit_of(MachineId id) {
  const auto found = machines_.find(id);
  if (found == machines_.end()) return nullptr;
  add_missing_stocks(*found->second);
  return &found->second->limit;
}

bool Machines::any_open_has_room_for(const Shape& shape) const {
  return std::ranges::any_of(
      open_, [&](const auto& group) { return group.second.front()->limit.has_room_for(shape); });
}

bool Machines::any_has_room_for(const Shape& shape, const std::function<bool(MachineId)>& is_wanted) {
  return std::ranges::any_of(machines_, [&](const auto& machine) {
    return limit_of(machine.first)->has_room_for(shape) && is_wanted(machine.first);
  });
}

void Machines::withdraw_wanted() {
  drop_reservations();
  std::erase_if(open_, [&](const auto& group) {
    if (search_.next_line_within(group.second.front()->limit, nodes_.features.shared_pools) == nullptr)
      return false;
    for (Machine* machine : group.second) machine->open = 0;
    return true;
  });
}

void Machines::set_aside(MachineId id, const Shape& shape, Amount sign) {
  Limit* limit = limit_of(id);
  if (limit == nullptr) return;
  Machine& machine = *machines_.at(id);
  if (machine.open > 0) leave_group(machine);
  limit->set_aside(shape, sign);
  if (machine.open > 0) join_group(machine);
}

bool Machines::can_keep_promise(MachineId id, const Shape& shape, bool is_due) const {
  const auto found = machines_.find(id);
  return found != machines_.end() && found->second->open > 0 &&
         found->second->limit.has_promised_room_for(shape, is_due);
}

// With backfill off, a machine is kept for its head at once. Jobs that the head has no use for may still run.
const std::shared_ptr<Machines::Machine>& Machines::at(MachineId id) {
  std::shared_ptr<Machine>& machine = machines_[id];
  if (!machine) {
    const Backfill own = backfill_.mode == Backfill::Mode::off ? Backfill::bounded(0) : backfill_;
    machine = std::make_shared<Machine>(id, own, nodes_.shapes());
  }
  return machine;
}

void Machines::count_in_fleet(const Machine& machine, int sign) {
  Nodes::Fleet& fleet = nodes_.fleet;
  fleet.slots = sign > 0 ? fleet.slots + machine.slots : fleet.slots - machine.slots;
  for (const Limit::Stock& stock : machine.limit.stocks()) {
    if (!is_counted(stock) || stock.capacity == 0) continue;
    fleet.resources.resize(std::max(fleet.resources.size(), stock.id + 1));
    fleet.resources[stock.id] += Int128{sign} * stock.capacity;
  }
  resized_ = true;
}

// A limit ignores the resources that it has no stock of, so a machine has an empty stock of each that it
// lacks.
void Machines::fill_stocks(Machine& machine) {
  for (const auto& [name, resource] : nodes_.shapes().needs()) {
    const bool is_time = name == time_needed;
    const double amount = is_time && !machine.has.contains(name) ? inexhaustible : machine.has[name];
    machine.limit.set_capacity(resource, to_amount(amount), is_time);
  }
}

void Machines::add_missing_stocks(Machine& machine) {
  if (machine.limit.stocks().size() != nodes_.shapes().needs().size()) fill_stocks(machine);
}

const Machines::State& Machines::state_of(const Machine& machine) {
  auto& [capacity, free] = state_;
  capacity.clear();
  free.clear();
  for (const Limit::Stock& stock : machine.limit.stocks()) {
    if (stock.capacity == 0) continue;
    capacity.resize(std::max(capacity.size(), stock.id + 1));
    free.resize(capacity.size());
    capacity[stock.id] = stock.capacity;
    free[stock.id] = is_counted(stock) ? stock.free() : 0;
  }
  if (const HandlerSet* handlers = machine.limit.handlers.get())
    capacity.push_back(-nodes_.shapes().serial_of(*handlers));
  return state_;
}

void Machines::join_group(Machine& machine) {
  machine.turn = ++turns_;
  open_[state_of(machine)].push_back(&machine);
}

void Machines::leave_group(Machine& machine) {
  const auto group = open_.find(state_of(machine));
  assert(group != open_.end());
  group->second.erase(std::ranges::find(group->second, &machine));
  if (group->second.empty()) open_.erase(group);
}

void Machines::drop_reservations() {
  for (const Reservation& reservation : reservations_) reservation.machine->is_reserved = false;
  reservations_.clear();
}

// Machines of equal capacity have one head, which is the first job that they could hold. Their groups are
// next to each other.
void Machines::reserve() {
  drop_reservations();
  if (holders_.empty()) return;
  for (auto from = open_.begin(), to = from; from != open_.end(); from = to) {
    bool has_an_idle_one = false;
    for (; to != open_.end() && to->first.first == from->first.first; ++to)
      has_an_idle_one = has_an_idle_one || to->second.front()->holders == 0;
    if (!has_an_idle_one) reserve_among(from, to);
  }
  for (const Reservation& reservation : reservations_) reservation.machine->is_reserved = true;
}

void Machines::reserve_among(Groups::iterator from, Groups::iterator to) {
  Node* head = search_.next_line_within(from->second.front()->limit, nodes_.features.shared_pools);
  if (head == nullptr) return;
  const Shape& shape = shape_of(*head);
  if (any_open_has_room_for(shape)) return;

  for (; from != to; ++from) {
    for (Machine* machine : from->second) {
      Limit& limit = machine->limit;
      search_.plan(limit, *head, head->passed >= limit.backfill().max_bypass / bypass_divisor);
      double lack = 0;
      for (const Limit::Stock& stock : limit.stocks())
        lack += part_of_fleet(stock.id, std::max<Amount>(shape[stock.id] - stock.free(), 0));
      const Reservation here{head, machine, {limit.head_fits_at(), lack, machine->id}};
      const auto other = std::ranges::find(reservations_, head, &Reservation::head);
      if (other == reservations_.end()) {
        reservations_.push_back(here);
      } else if (here.order < other->order) {
        *other = here;
      }
    }
  }
}

double Machines::part_of_fleet(ResourceId id, Amount amount) const {
  const std::vector<Int128>& all = nodes_.fleet.resources;
  return id < all.size() && all[id] > 0 ? static_cast<double>(amount) / static_cast<double>(all[id]) : 0;
}

// A job that uses up resources goes where the least will be left. The other jobs are spread evenly.
Machines::Machine& Machines::choose(const Shape& shape) const {
  if (candidates_.size() == 1) return *candidates_[0];
  Machine* best = nullptr;
  std::pair<double, std::uint64_t> least;
  for (std::size_t index = 0; index < openings_.size(); ++index) {
    if (!openings_[index].admits(shape)) continue;
    Machine& machine = *candidates_[index];
    std::pair<double, std::uint64_t> left{0, machine.turn};
    if (machine.is_drawn_on_by(shape)) {
      for (const Limit::Stock& stock : machine.limit.stocks()) {
        if (is_counted(stock)) left.first += part_of_fleet(stock.id, stock.free() - shape[stock.id]);
      }
    }
    if (best != nullptr && !(left < least)) continue;
    best = &machine;
    least = left;
  }
  assert(best != nullptr);
  return *best;
}

}  // namespace fairfeed::core
