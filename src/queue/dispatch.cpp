// The dispatcher's part in a turn of the feeder: it passes on the outcomes of finished attempts, picks jobs
// for the workers that have room, and hands those jobs over.
#include <algorithm>
#include <cassert>

#include <fmt/core.h>

#include "queue/dispatcher.h"

namespace fairfeed::queue {
namespace {

// A local worker whose processes have all gone adds nothing to the machines.
void describe(const WorkerState& worker, core::Machines& machines, Time now) {
  static const Resources nothing;
  const std::size_t slots = worker.outlet ? worker.slots() : worker.said_slots;
  if (worker.leaves)
    return machines.set(worker.machine, worker.with_time_left(worker.capacity.total(), now), slots,
                        worker.handlers);
  machines.set(worker.machine, slots > 0 ? worker.capacity.total() : nothing, slots, worker.handlers);
}

}  // namespace

std::vector<job::Outcome> Dispatcher::collect() {
  for (WorkerState* worker : local_) {
    for (job::Outcome& outcome : worker->outlet->collect()) {
      const auto lease = leases_.find(outcome.job);
      if (lease != leases_.end() && lease->second.worker == worker)
        keep_outcome(lease->second, std::move(outcome));
    }
  }
  if (now_.steady >= next_look_) look_at_adopted();
  if (now_.steady >= next_expiry_) expire();
  std::vector<job::Outcome> outcomes;
  outcomes.reserve(ended_.size() - collected_);
  for (; collected_ < ended_.size(); ++collected_)
    outcomes.push_back(leases_.at(ended_[collected_]).outcome.value());
  return outcomes;
}

// The core chooses both the job and the worker. A worker's polls then take its jobs in turn.
void Dispatcher::pick(feeder::Picker& picker) {
  core::Machines& machines = picker.machines();
  for (const core::MachineId machine : std::exchange(gone_, {})) machines.remove(machine);
  if (std::exchange(has_a_new_feeder_, false)) {
    for (const auto& [key, worker] : workers_) describe(worker, machines, now_.steady);
  }
  next_rest_end_ = Time::max();
  if (draining_ || !picker.may_pick()) return;

  offer_workers(machines);
  while (const std::optional<feeder::Picker::Pick> pick = picker.peek()) {
    WorkerState& worker = *by_machine_.at(pick->machine);
    if (Poll* poll = worker.outlet ? nullptr : worker.asking.front();
        poll != nullptr && poll->picked.empty() && !poll->is_there()) {
      poll->until = {};
      machines.withdraw(worker.machine, poll->most);
      worker.offered -= poll->most;
      worker.asking.pop_front();
    } else if (std::optional<Devices> devices = worker.capacity.choose(*pick->need); !devices) {
      hide_pieces(worker, machines);
    } else if (picker.claim()) {
      give(*pick, std::move(*devices), worker, picker);
    }
  }
  machines.withdraw_all();
}

void Dispatcher::offer_workers(core::Machines& machines) {
  const auto offer = [&](WorkerState& worker, std::size_t count, Time asks_until) {
    const bool rests = worker.rests_until > now_.steady && worker.rests_until < asks_until;
    if (rests) next_rest_end_ = std::min(next_rest_end_, worker.rests_until);
    if (rests || worker.mark != Mark::none || (worker.leaves && !knows_lengths_)) return;
    worker.has_hidden_pieces = false;
    worker.offered += count;
    machines.offer(worker.machine, count);
  };
  for (WorkerState* worker : local_) {
    describe(*worker, machines, now_.steady);
    worker->offered = 0;
    offer(*worker, worker->room(), Time::max());
  }
  for (const Poll& poll : polls_) {
    poll.worker->asking.clear();
    poll.worker->offered = 0;
  }
  for (Poll& poll : polls_) {
    WorkerState& worker = *poll.worker;
    assert(poll.picked.empty() && poll.most > 0);
    if (worker.asking.empty()) describe(worker, machines, now_.steady);
    worker.asking.push_back(&poll);
    offer(worker, poll.most, poll.until);
  }
}

// The core adds up what is free of a machine's devices, but a job cannot use pieces of several. If it has
// picked such a job, the pieces are hidden from it for this turn, which also keeps later jobs from refilling
// them.
void Dispatcher::hide_pieces(WorkerState& worker, core::Machines& machines) const {
  machines.withdraw(worker.machine, SIZE_MAX);
  if (std::exchange(worker.has_hidden_pieces, true)) return;
  Resources has = worker.with_time_left(worker.capacity.total(), now_.steady);
  for (const auto& [name, free] : worker.capacity.free()) {
    if (is_device(name)) has.set(name, has[name] - free);
  }
  machines.set(worker.machine, has, worker.slots(), worker.handlers);
  machines.offer(worker.machine, worker.offered);
}

void Dispatcher::give(const feeder::Picker::Pick& pick, Devices devices, WorkerState& worker,
                      feeder::Picker& picker) {
  assert(fits(*pick.need, worker.capacity.free()) && worker.has_handler_for(*pick.need));
  Lease& lease = add_lease(pick.job, worker,
                           {.need = pick.need, .devices = std::move(devices), .timeout = pick.timeout});
  --worker.offered;
  if (worker.outlet) return picker.name_holder(spool_ ? holder_of(lease) : "");

  Poll& poll = *worker.asking.front();
  lease.token = fmt::format("{}-{:x}", static_cast<std::int64_t>(pick.job), next_token_++);
  lease.caller = worker.caller;
  lease.terms = poll.terms;
  lease.poll = poll.number;
  poll.picked.push_back(pick.job);
  picker.name_holder(holder_of(lease));
  worker.asking.pop_front();
  if (poll.picked.size() < poll.most) worker.asking.push_back(&poll);
}

// The feeder calls this after each commit, so the collected outcomes' leases can go. If that commit is still
// in flight and then fails, `reconcile` restores them.
void Dispatcher::hand_over(std::span<job::Launch> launches) {
  progress_ += collected_ + launches.size();
  last_ended_.clear();
  for (const JobId job : std::span{ended_}.first(collected_)) {
    const auto& lease = last_ended_.emplace_back(leases_.extract(job));
    if (spool_ && lease.mapped().token.empty()) spool_->remove({job, lease.mapped().attempt});
  }
  ended_.erase(ended_.begin(), ended_.begin() + static_cast<std::ptrdiff_t>(std::exchange(collected_, 0)));

  std::size_t leased = 0;
  for (job::Launch& launch : launches) {
    Lease& lease = leases_.at(launch.job);
    assert(lease.attempt == 0 && !lease.outcome);
    lease.attempt = launch.attempt;
    start_clock(lease, launch.work, {});
    launch.devices = lease.devices;
    launch.lease = lease.token;
    launch.work.handler = core::handler_in(*lease.need);
    launch.cpus = (*lease.need)["cpus"];
    launch.memory = (*lease.need)["memory"];
    launch.log_limit = options_.log_limit;
    if (!launch.work.account) launch.work.account = options_.owner;
    if (lease.token.empty() && options_.logs)
      launch.log = options_.logs->path_of({launch.job, launch.attempt});
    if (!lease.token.empty()) ++leased;
  }
  for (WorkerState* worker : local_) {
    const auto is_its = [&](const job::Launch& launch) { return leases_.at(launch.job).worker == worker; };
    const bool has_all = leased == 0 && worker == local_.back();
    const auto end =
        has_all ? launches.end() : std::stable_partition(launches.begin(), launches.end(), is_its);
    worker->outlet->start({launches.begin(), end});
    launches = {end, launches.end()};
  }
  if (leased > 0) answer_polls(launches);
}

std::optional<std::size_t> Dispatcher::free_slots(core::MachineId machine) const {
  const auto found = by_machine_.find(machine);
  if (draining_ || found == by_machine_.end() || !found->second->takes_jobs(now_.steady)) return std::nullopt;
  return found->second->slots() - std::min(found->second->slots(), found->second->leases);
}

// Sends each poll the jobs picked for it. If its worker has disconnected, they are requeued at once.
void Dispatcher::answer_polls(std::span<job::Launch> launches) {
  std::unordered_map<JobId, job::Launch*> by_job;
  for (job::Launch& launch : launches) by_job[launch.job] = &launch;
  for (auto poll = polls_.begin(); poll != polls_.end();) {
    const auto at = poll++;
    if (at->picked.empty()) continue;
    std::vector<job::Launch> given;
    given.reserve(at->picked.size());
    const bool is_there = at->is_there();
    for (const JobId job : at->picked) {
      if (is_there) given.push_back(std::move(*by_job.at(job)));
      if (!is_there) end(job, {.ending = job::Ending::withdrawn});
    }
    close_poll(at).answer(given);
  }
}

}  // namespace fairfeed::queue
