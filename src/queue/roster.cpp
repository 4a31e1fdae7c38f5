#include "queue/roster.h"

namespace fairfeed::queue {

// A worker's arrival is seen at once, from its request. Its leaving is seen only at a roll call of all
// workers, and is dated back to when it was last active.
void Roster::update(Dispatcher& dispatcher, Now now, bool is_paused) {
  if (!last_id_) last_id_ = store::close_old_machines(transaction());
  const bool is_closed = is_paused || dispatcher.is_draining();
  const bool has_changed = std::exchange(is_closed_, is_closed) != is_closed;
  dispatcher.for_each_heard_from([&](const WorkerState& worker) { note(worker, now); });
  if (!has_changed && now.steady < next_roll_call_) return;

  next_roll_call_ = now.steady + std::chrono::seconds{2};
  std::set<core::MachineId> gone;
  for (const auto& [machine, open] : open_) gone.insert(machine);
  for (const auto& [key, worker] : dispatcher.workers()) {
    note(worker, now);
    gone.erase(worker.machine);
  }
  for (const core::MachineId machine : gone) close(machine, now.wall);
}

void Roster::note(const WorkerState& worker, Now now) {
  const bool takes_jobs = worker.takes_jobs(now.steady);
  const std::size_t slots =
      worker.outlet ? worker.slots() : std::max(worker.said_slots, worker.most_asked_for);
  if (const auto found = open_.find(worker.machine); found != open_.end()) {
    const store::MachineRecord& record = found->second.record;
    if (takes_jobs && !is_closed_ && record.slots == slots && record.has == worker.capacity.total()) return;
    close(worker.machine,
          takes_jobs || worker.outlet ? now.wall : now.wall - (now.steady - worker.last_active));
  }
  if (!takes_jobs || is_closed_) return;
  const Open& open = open_[worker.machine] = {++last_id_.value(),
                                              {worker.stored_id(), worker.capacity.total(), slots, now.wall}};
  store::open_machine(transaction(), open.id, open.record);
}

void Roster::close(core::MachineId machine, WallTime until) {
  const auto open = open_.extract(machine);
  store::close_machine(transaction(), open.mapped().id, std::max(until, open.mapped().record.from));
}

void Roster::forget() noexcept {
  last_id_.reset();
  open_.clear();
  next_roll_call_ = {};
}

}  // namespace fairfeed::queue
