#include "queue/dispatcher.h"

#include <cassert>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace fairfeed::queue {
namespace {

using namespace std::chrono_literals;

constexpr Duration tick = 100ms;          // the longest sleep while a lease may expire
constexpr Duration time_to_return = 30s;  // a worker that has not polled for this long is forgotten

}  // namespace

Dispatcher::Dispatcher(Options options) : options_(std::move(options)), next_token_(options_.first_token) {
  if (!options_.spool.empty()) spool_.emplace(options_.spool);
}

Dispatcher::~Dispatcher() {
  while (!local_.empty()) close_slots(*local_.back());
}

void Dispatcher::set_time(Now now) {
  const Duration gap = now.steady - std::exchange(now_, now).steady;
  if (!options_.notices_stalls || gap <= 2 * tick) return;
  for (auto& [job, lease] : leases_) {
    for (Time* time : {&lease.expires, &lease.overdue}) {
      if (*time != Time::max()) *time += gap;
    }
  }
}

void Dispatcher::open_slots(const std::filesystem::path& folder, const Offer& offer, std::size_t count,
                            bool temporary) {
  auto outlet = std::make_unique<slots::SlotOutlet>(folder, count);
  WorkerState& worker = worker_for("", offer.name.empty() ? folder.string() : offer.name);
  assert(!worker.outlet);
  set_alias(worker, offer.alias);
  worker.take_on(offer);
  worker.said_slots = offer.slots;
  worker.outlet = std::move(outlet);
  if (temporary) worker.own_folder = folder;
  if (draining_) worker.outlet->stop();
  local_.push_back(&worker);
  outlets_.add(*worker.outlet);
}

std::optional<std::filesystem::path> Dispatcher::reopen_slots(const Offer& offer) {
  const auto found = std::ranges::find(local_, offer.name, &WorkerState::name);
  if (found == local_.end()) return std::nullopt;
  WorkerState& worker = **found;
  worker.take_on(offer);
  worker.said_slots = offer.slots;
  worker.seen = now_.steady;
  if (std::exchange(worker.retiring, false) && !draining_) worker.outlet->resume();
  return worker.own_folder;
}

void Dispatcher::set_marks(const Marks& marks) {
  marks_ = marks;
  for (auto& [key, worker] : workers_) set_alias(worker, worker.alias);
  reconsider();
}

void Dispatcher::set_alias(WorkerState& worker, const std::string& alias) {
  if (!alias.empty()) worker.alias = alias;
  const auto found = marks_.find(worker.alias);
  worker.mark = found == marks_.end() ? Mark::none : found->second;
}

void Dispatcher::retire_slots(const std::string& name) {
  for (WorkerState* worker : local_) {
    if (worker->own_folder.filename() != name) continue;
    worker->retiring = true;
    worker->outlet->stop();
  }
}

void Dispatcher::close_slots(WorkerState& worker) {
  std::erase(local_, &worker);
  outlets_.remove(*worker.outlet);
  worker.outlet.reset();
  std::error_code ignored;
  if (!worker.own_folder.empty()) std::filesystem::remove(worker.own_folder, ignored);
}

void Dispatcher::add_poll(const Offer& offer, Poll poll) {
  // Workers with no name have no resources to keep count of, and so can be counted as one.
  const std::string name = offer.name.empty()
                               ? fmt::format("({}{})", fmt::join(offer.kinds, ", "),
                                             offer.handlers ? " " + offer.handlers->id.substr(0, 12) : "")
                               : offer.name;
  if (workers_.size() >= limits::max_named_workers && !workers_.contains(offer.caller + '\n' + name))
    throw Refusal(Fault::too_many,
                  fmt::format("the queue has {} workers, its limit; give each worker one name",
                              limits::max_named_workers));
  WorkerState& worker = worker_for(offer.caller, name);
  set_alias(worker, offer.alias);
  if (poll.holding) give_up_all_but(worker, *poll.holding);
  worker.heard = now_.steady;
  worker.is_evictable = offer.is_evictable;
  worker.leaves = offer.time_left ? std::optional{now_.steady + *offer.time_left} : std::nullopt;
  worker.take_on(offer);
  worker.said_slots =
      offer.slots > 0 ? offer.slots : std::max(worker.said_slots, worker.leases + worker.polls + 1);
  worker.most_asked_for = offer.slots > 0 ? 0 : std::max(worker.most_asked_for, worker.leases + poll.most);
  heard_from_.insert(worker.machine);
  ++worker.polls;
  poll.worker = &worker;
  polls_.push_back(std::move(poll));
}

void Dispatcher::refuse_polls_of(const std::string& caller, const Refusal& refusal) {
  for (auto poll = polls_.begin(); poll != polls_.end();) {
    const auto at = poll++;
    if (at->worker->caller == caller) close_poll(at).refuse(refusal);
  }
}

void Dispatcher::take_back(const std::string& caller, std::span<const std::int64_t> polls) {
  if (polls.empty()) return;
  const auto is_named = [&](std::int64_t number) { return std::ranges::find(polls, number) != polls.end(); };
  for (Poll& poll : polls_) {
    if (is_named(poll.number) && poll.worker->caller == caller) poll.is_there = [] { return false; };
  }
  for (const auto& [job, lease] : leases_) {
    if (is_named(lease.poll) && lease.caller == caller) end(job, {.ending = job::Ending::withdrawn});
  }
}

void Dispatcher::drop_deserted_polls() {
  for (Poll& poll : polls_) {
    if (!poll.is_there()) poll.until = {};
  }
}

Poll Dispatcher::close_poll(std::list<Poll>::iterator poll) {
  Poll closed = std::move(*poll);
  polls_.erase(poll);
  assert(closed.worker->polls > 0);
  --closed.worker->polls;
  closed.worker->seen = closed.worker->last_active = now_.steady;
  return closed;
}

void Dispatcher::reconsider() {
  for (WorkerState* worker : local_) worker->outlet->withdraw();
}

void Dispatcher::drain() {
  draining_ = true;
  for (WorkerState* worker : local_) worker->outlet->stop();
}

void Dispatcher::dismiss_slots() {
  assert(draining_);
  for (WorkerState* worker : local_) worker->outlet->dismiss_all();
}

void Dispatcher::tidy() {
  for (auto poll = polls_.begin(); poll != polls_.end();) {
    const auto at = poll++;
    if (at->until <= now_.steady) close_poll(at).answer({});
  }
  const auto is_retired = [](const WorkerState* worker) { return worker->retiring && worker->leases == 0; };
  if (now_.steady < next_sweep_ && std::ranges::none_of(local_, is_retired)) return;
  for (Poll& poll : polls_) {
    if (poll.worker->is_evictable && !poll.is_there()) poll.until = {};
  }
  for (auto entry = workers_.begin(); entry != workers_.end();) {
    WorkerState& worker = entry->second;
    if (worker.is_present() || (worker.outlet && worker.own_folder.empty())) worker.seen = now_.steady;
    if (now_.steady < worker.seen + time_to_return && !is_retired(&worker)) {
      ++entry;
      continue;
    }
    assert(worker.leases == 0 && worker.polls == 0 && worker.capacity.is_unused());
    if (worker.outlet) close_slots(worker);
    if (worker.is_a_machine() && !worker.is_evictable && departed_.size() < limits::max_named_workers)
      departed_[worker.alias] = now_.steady;
    by_machine_.erase(gone_.emplace_back(worker.machine));
    entry = workers_.erase(entry);
  }
  std::erase_if(departed_,
                [&](const auto& entry) { return now_.steady > entry.second + std::chrono::days{7}; });
  next_sweep_ = workers_.empty() ? Time::max() : now_.steady + time_to_return / 3;
}

Time Dispatcher::next_timer() const {
  Time next =
      ended_.size() > collected_ ? Time{} : std::min({next_expiry_, next_sweep_, next_look_, next_rest_end_});
  if (options_.notices_stalls && next_expiry_ != Time::max() && !leases_.empty())
    next = std::min(next, now_.steady + tick);
  for (const Poll& poll : polls_) next = std::min(next, poll.until);
  return next;
}

void Dispatcher::for_each_heard_from(const std::function<void(const WorkerState&)>& visit) {
  for (const WorkerState* worker : local_) visit(*worker);
  for (const core::MachineId machine : std::exchange(heard_from_, {})) {
    if (const auto found = by_machine_.find(machine); found != by_machine_.end()) visit(*found->second);
  }
}

std::size_t Dispatcher::in_slots() const {
  std::size_t count = 0;
  for (const WorkerState* worker : local_) count += worker->leases;
  return count;
}

std::size_t Dispatcher::local_processes() const {
  std::size_t count = 0;
  for (const WorkerState* worker : local_) count += worker->outlet->workers();
  return count;
}

std::set<std::string> Dispatcher::resource_names() const {
  std::set<std::string> names;
  for (const auto& [key, worker] : workers_) {
    for (const auto& [name, amount] : worker.capacity.total()) {
      if (worker.is_present() && !is_kind(name)) names.insert(name);
    }
  }
  return names;
}

WorkerState& Dispatcher::worker_for(const std::string& caller, const std::string& name) {
  const auto [entry, is_new] = workers_.try_emplace(caller + '\n' + name);
  WorkerState& worker = entry->second;
  if (is_new) {
    worker = {caller, name, core::MachineId{++machines_made_}};
    by_machine_[worker.machine] = &worker;
  }
  worker.seen = now_.steady;
  next_sweep_ = std::min(next_sweep_, now_.steady + time_to_return / 3);
  return worker;
}

}  // namespace fairfeed::queue
