// The dispatcher's part in a turn of the feeder: it passes on the outcomes of finished attempts, picks jobs
// for the workers that have room, and hands those jobs over.
#include <algorithm>
#include <cassert>

#include <fmt/core.h>

#include "queue/dispatcher.h"

namespace fairfeed::queue {
namespace {

constexpr int most_passes = 8;

}  // namespace

std::vector<job::Outcome> Dispatcher::collect() {
  for (WorkerState* worker : local_) {
    for (job::Outcome& outcome : worker->outlet->collect()) {
      const auto lease = leases_.find(outcome.job);
      if (lease != leases_.end() && lease->second.worker == worker)
        keep_outcome(lease->second, std::move(outcome));
    }
  }
  if (now_.steady >= next_expiry_) expire();
  std::vector<job::Outcome> outcomes;
  outcomes.reserve(ended_.size() - collected_);
  for (; collected_ < ended_.size(); ++collected_)
    outcomes.push_back(leases_.at(ended_[collected_]).outcome.value());
  return outcomes;
}

// Each worker takes one job in turn, so that a few jobs are spread over the idle workers.
void Dispatcher::pick(feeder::Picker& picker) {
  if (draining_) return;
  struct Asker {
    WorkerState* worker;
    Poll* poll;
    std::size_t wanted;
  };
  std::vector<Asker> askers;
  askers.reserve(local_.size() + polls_.size());
  for (WorkerState* worker : local_) askers.push_back({worker, nullptr, worker->outlet->room()});
  for (Poll& poll : polls_) askers.push_back({poll.worker, &poll, poll.most});

  std::vector<Resources> dry;
  while (!askers.empty()) {
    for (Asker& asker : askers) {
      asker.wanted =
          asker.wanted > 0 && pick_for(*asker.worker, asker.poll, picker, dry) ? asker.wanted - 1 : 0;
    }
    std::erase_if(askers, [](const Asker& asker) { return asker.wanted == 0; });
  }
}

// Picks one job for the worker, and returns whether there was one. `dry` lists the amounts of free resources
// for which this turn has already found no job, so that the search is not repeated.
bool Dispatcher::pick_for(WorkerState& worker, Poll* poll, feeder::Picker& picker,
                          std::vector<Resources>& dry) {
  const Resources room = room_of(worker, picker);
  if (std::ranges::any_of(dry, [&](const Resources& other) { return fits(room, other); })) return false;
  if (poll != nullptr && poll->picked.empty() && picker.peek(room) && !poll->is_there()) {
    poll->until = {};
    return false;
  }
  const std::optional<feeder::Picker::Pick> pick = picker.claim(room);
  if (!pick) {
    if (dry.size() < limits::max_resource_names) dry.push_back(room);
    return false;
  }

  ++worker.passes;
  Lease& lease =
      add_lease(pick->job, worker, {.need = *pick->need, .devices = worker.capacity.choose(*pick->need)});
  if (poll == nullptr) {
    picker.name_holder("");
    return true;
  }
  lease.token = fmt::format("{}-{:x}", static_cast<std::int64_t>(pick->job), next_token_++);
  lease.caller = worker.caller;
  lease.length = poll->length;
  lease.poll = poll->number;
  poll->picked.push_back(pick->job);
  picker.name_holder(holder_of(lease));
  return true;
}

// Returns the resources that the worker may use for its next job. A stream of small jobs could starve a wide
// one, so after `most_passes` jobs have overtaken it, one worker reserves resources for it as they come free.
Resources Dispatcher::room_of(WorkerState& worker, feeder::Picker& picker) {
  Resources room = worker.capacity.free();
  const auto head = worker.capacity.is_unused() ? std::nullopt : picker.peek(worker.capacity.total());
  if (!head || fits(*head->need, room)) {
    worker.passes = -1;
    worker.awaited.reset();
    return room;
  }
  const auto awaits_it = [&](const auto& entry) {
    return entry.second.awaited == head->job && entry.second.leases > 0;
  };
  if (worker.awaited != head->job &&
      (worker.passes < most_passes || std::ranges::any_of(workers_, awaits_it)))
    return room;
  worker.awaited = head->job;
  for (const auto& [name, amount] : *head->need) {
    if (!is_kind(name)) room.set(name, std::max(room[name] - amount, 0.0));
  }
  return room;
}

// The feeder calls this after each commit, so the collected outcomes are stored and their leases can go.
void Dispatcher::hand_over(std::span<job::Launch> launches) {
  progress_ += collected_ + launches.size();
  for (const JobId job : std::span{ended_}.first(collected_)) leases_.erase(job);
  ended_.erase(ended_.begin(), ended_.begin() + static_cast<std::ptrdiff_t>(std::exchange(collected_, 0)));

  std::size_t leased = 0;
  for (job::Launch& launch : launches) {
    Lease& lease = leases_.at(launch.job);
    assert(lease.attempt == 0 && !lease.outcome);
    lease.attempt = launch.attempt;
    start_clock(lease, launch.work.timeout, {});
    launch.devices = lease.devices;
    launch.lease = lease.token;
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
