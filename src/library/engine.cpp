// The Engine's calls that queue, start and end tasks.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "library/state.h"

namespace fairfeed::detail {
namespace {

constexpr std::uint32_t runs_always_kept = 4'096;

std::size_t rounded_up(std::size_t size, std::size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}
std::size_t alignment_for(const TaskType& type) { return std::max(alignof(Slot), type.alignment); }
std::size_t offset_for(const Engine::Setup& setup) {
  return rounded_up(sizeof(Slot) + (setup.counts ? sizeof(core::Time) : 0), setup.type->alignment);
}

void* time_of_put(Slot& slot) { return &slot + 1; }
double value_of(core::Cost cost) { return static_cast<double>(cost.millionths()) / core::million; }

// Scrambles a hash, since std::hash of an integer is the integer. Consecutive ids stay adjacent in groups of
// 256, which helps the cache, and the groups are scattered, so that no stride of ids fills one bucket.
std::uint32_t folded(std::uint64_t hash) {
  return static_cast<std::uint32_t>(hash + core::mix(0, hash >> 8U));
}

[[noreturn, gnu::noinline]] void refuse_duplicate(const TaskType& type, IdRef id) {
  throw Refused(Refused::Cause::duplicate_id, "a task with " + type.show_id(id.id) + " is queued or running");
}

[[noreturn]] void refuse_as_full(const core::Node& full) {
  throw Refused(Refused::Cause::full, "the queue of " + core::describe(path_of(full)) + " is full, with " +
                                          std::to_string(full.rule->max_waiting.value()) + " waiting");
}

}  // namespace

Engine::State::State(Setup setup)
    : Engine(setup.thread_safe, offset_for(setup)),
      task_type(std::move(setup.type)),
      clock(std::move(setup.clock)),
      on_drop(std::move(setup.on_drop)),
      waker(setup.wake ? std::make_unique<library::Waker>(std::move(setup.wake)) : nullptr),
      slab(rounded_up(task_offset_ + task_type->size, alignment_for(*task_type)), alignment_for(*task_type)),
      tree(make_tree(setup.policy)),
      is_timed(setup.counts),
      tallies(setup.counts ? std::make_unique<library::Tallies>() : nullptr) {}

std::unique_ptr<core::Tree> Engine::State::make_tree(const RulePtr& policy) {
  const auto on_pool_change = [this] {
    bell.ring_one();
    if (waker) waker->wake();
  };
  return std::make_unique<core::Tree>(policy,
                                      thread_safe_ || waker ? on_pool_change : std::function<void()>{});
}

[[gnu::noinline]] void Engine::State::read_clock() const {
  tree->advance(std::chrono::floor<core::Duration>(clock ? clock() : Clock::now()));
}

[[gnu::noinline]] void Engine::State::ring() { draining ? bell.ring_all() : bell.ring_one(); }

Slot* Engine::State::look_up(IdRef id) const {
  return slots.find(folded(id.hash), [&](Slot& slot) {
    return id.id == nullptr ? slot.number() == id.hash : task_type->has_id(task_in(&slot), slot.run, id.id);
  });
}

// Does the part of staging that only some schedulers and tasks need. Returns false if a try is refused.
[[gnu::noinline]] bool Engine::State::prepare(Slot& slot, const Terms& terms, bool is_a_try) {
  core::Node& line = *slot.line;
  if (tallies) {
    tallies->open(line, *tree);
    const core::Time now = tree->now();
    std::memcpy(time_of_put(slot), &now, sizeof now);
  }
  if (terms.deadline < Clock::time_point::max() - std::chrono::seconds{1}) {  // so that it can be rounded up
    if (!std::exchange(is_timed, true)) read_clock();
    deadlines.add(slot, std::chrono::ceil<core::Duration>(terms.deadline));
  }
  if (!line.backlog) return true;

  const auto make_room_in = [](auto& items) { items.reserve(std::bit_ceil(items.size() + 1)); };
  make_room_in(planned);
  make_room_in(to_shed);
  const core::Admission admission = tree->plan_put(line, {slot.number(), slot.rank.high, slot.rank.low});
  const bool is_late =
      terms.deadline <= Clock::time_point{tree->now()};  // then no other task should go for it
  if (admission.to_shed != nullptr && is_late) {
    tree->end_plan(*admission.to_shed->line, true);
    tree->end_plan(line, false);
  }
  if (admission.full != nullptr && (admission.to_shed == nullptr || is_late)) {
    if (tallies) tallies->count(line, [](Counters& counters) { ++counters.refused; });
    if (is_a_try) return false;
    refuse_as_full(*admission.full);
  }
  planned.push_back(&line);
  if (admission.to_shed != nullptr) to_shed.push_back(static_cast<Slot*>(admission.to_shed));
  return true;
}

[[gnu::noinline]] void Engine::State::end_plans(bool is_carried_out) noexcept {
  for (Slot* slot : to_shed) tree->end_plan(*slot->line, true);
  for (core::Node* line : planned) tree->end_plan(*line, false);
  for (std::size_t index = 0; is_carried_out && index < to_shed.size(); ++index)
    drop(to_shed[index], Drop::shed);
  planned.clear();
  to_shed.clear();
}

void Engine::State::unqueue(Slot& slot) noexcept {
  if (is_timed) deadlines.forget(slot);
  tree->remove(slot);
  slots.erase(slot);
}

[[gnu::noinline]] void Engine::State::expire() noexcept {
  while (core::Job* job = deadlines.due(tree->now())) drop(static_cast<Slot*>(job), Drop::expired);
}

[[gnu::always_inline]] inline Slot* Engine::State::start_next() {
  tell_time();
  if (is_timed) expire();
  if (waker) waker->arm();
  if (free_runs.empty()) {
    if (free_runs.capacity() <= runs_made) free_runs.reserve(2 * std::size_t{runs_made} + 1);
    free_runs.push_back(++runs_made);
  }
  auto* slot = static_cast<Slot*>(tree->next(task_type->has_own_ids ? this : nullptr));
  if (slot == nullptr) return nullptr;
  slot->run = free_runs.back();
  free_runs.pop_back();
  if (is_timed) note_start(*slot);
  return slot;
}

[[gnu::noinline]] void Engine::State::note_start(Slot& slot) noexcept {
  deadlines.forget(slot);
  if (!tallies) return;
  core::Time put;
  std::memcpy(&put, time_of_put(slot), sizeof put);
  tallies->count_start(*slot.line, tree->now() - put, value_of(slot.cost));
}

void Engine::State::announce(core::Job& job) {
  task_type->keep_id(task_in(static_cast<Slot*>(&job)), free_runs.back());
}

[[gnu::always_inline]] inline void Engine::State::finish(Slot& slot) noexcept {
  try {
    if (tree->needs_clock()) read_clock();
  } catch (...) {  // closing a lease must not fail, so use the last known time
  }
  tree->finish(slot, tree->now() - slot.started());
  slot.line = nullptr;
  slots.erase(slot);
  stir();
}

inline void Engine::State::free_run(std::uint32_t run) noexcept {
  free_runs.push_back(run);
  if (runs_made <= runs_always_kept || free_runs.size() < runs_made) return;
  std::vector<std::uint32_t>{}.swap(free_runs);
  runs_made = 0;
  task_type->drop_ids();
}

bool Engine::State::is_drained() const {
  return draining && !tree->can_go_on() && !(to_the_end && tree->running() > 0);
}

std::optional<core::Time> Engine::State::next_event() const {
  const std::optional<core::Time> token = tree->next_token();
  return token && !deadlines.empty() ? std::min(token, deadlines.first())
                                     : (token ? token : deadlines.first());
}

// Returns the earlier of `deadline` and the next event. `clock` may differ from Clock, so the event's time is
// converted as a delay from now.
std::optional<Clock::time_point> Engine::State::wake_time(std::optional<Clock::time_point> deadline) const {
  const std::optional<core::Time> event = next_event();
  if (!event) return deadline;
  const auto delay = std::min<core::Duration>(*event - tree->now(), std::chrono::hours{24});
  return std::min(deadline.value_or(Clock::time_point::max()), Clock::now() + delay);
}

inline void Engine::State::delete_if_unused(std::unique_lock<std::mutex> held) {
  if (owned || slab.used() > 0) return;
  held = {};
  delete this;
}

Engine::Owner Engine::make(Setup setup) { return Owner{new State{std::move(setup)}}; }

// A queued task may own a lease, so the tasks are destroyed outside the lock, once none is in the tree.
void Engine::Disown::operator()(Engine* engine) const noexcept {
  State& self = engine->state();
  if (self.waker) self.waker->retire();
  auto held = self.lock();
  Slot* queued = nullptr;
  self.slots.for_each([&](Slot& slot) {
    if (slot.run != 0) return;
    self.tree->remove(slot);
    slot.up = std::exchange(queued, &slot);
  });
  for (Slot* slot = queued; slot != nullptr; slot = static_cast<Slot*>(slot->up)) self.slots.erase(*slot);

  held = {};
  for (Slot* slot = queued; slot != nullptr; slot = static_cast<Slot*>(slot->up))
    self.task_type->destroy(self.task_in(slot));
  held = self.lock();
  while (queued != nullptr) self.slab.give_back(std::exchange(queued, static_cast<Slot*>(queued->up)));
  self.owned = false;
  self.delete_if_unused(std::move(held));
}

std::uint64_t Engine::number_of(const Slot* slot) { return slot->number(); }

std::uint32_t Engine::run_of(const Slot* slot) { return slot->run; }
const TaskType& Engine::type() const { return *state().task_type; }

Slot* Engine::stage(const void* subject, IdRef id, const Terms& terms, bool is_a_try) {
  State& self = state();
  self.tell_time();
  if (self.is_timed && self.staged == 0) self.expire();
  if (id.id != nullptr && self.look_up(id) != nullptr) refuse_duplicate(*self.task_type, id);
  const core::Cost cost =
      terms.cost == 1 && terms.estimate.count() == 0 ? core::Cost{} : core::checked_cost(terms);
  const auto estimate = std::chrono::ceil<core::Duration>(terms.estimate);
  core::Destination to = self.tree->route(subject, {estimate, {}, terms.kind});

  auto* slot = new (self.slab.take()) Slot;
  slot->rank = {terms.priority, to.sort_key, ++self.numbers};
  slot->cost = cost;
  slot->billed = estimate;
  slot->line = &to.release();
  self.slots.insert(*slot, folded(id.id != nullptr ? id.hash : slot->number()));
  ++self.staged;
  if (!self.tallies && !slot->line->backlog && terms.deadline == Clock::time_point::max()) return slot;
  try {
    if (self.prepare(*slot, terms, is_a_try)) return slot;
  } catch (...) {
    abandon(slot);
    throw;
  }
  abandon(slot);
  return nullptr;
}

void Engine::commit(Slot* slot) noexcept {
  State& self = state();
  if (!self.planned.empty()) self.end_plans(true);
  --self.staged;
  self.tree->put(*slot, *slot->line,
                 {slot->number(), slot->rank.high, slot->rank.low, slot->cost, slot->billed});
  self.stir();
}

void Engine::abandon(Slot* slot) noexcept {
  State& self = state();
  if (!self.planned.empty()) self.end_plans(false);
  --self.staged;
  self.deadlines.forget(*slot);
  self.tree->let_go(*slot->line);
  self.slots.erase(*slot);
  self.slab.give_back(slot);
}

Slot* Engine::find(IdRef id) const {
  Slot* slot = state().look_up(id);
  return slot != nullptr && slot->run == 0 ? slot : nullptr;
}

std::vector<Slot*> Engine::waiting_at(const Path& path) const {
  std::vector<Slot*> found;
  for (core::Job* job : state().tree->waiting_at(path)) found.push_back(static_cast<Slot*>(job));
  return found;
}

void Engine::remove(Slot* slot) noexcept {
  State& self = state();
  self.unqueue(*slot);
  self.task_type->destroy(task_in(slot));
  self.slab.give_back(slot);
  self.stir();
}

void Engine::drop(Slot* slot, Drop why) noexcept {
  State& self = state();
  if (self.tallies && why != Drop::cancelled) {
    self.tallies->count(
        *slot->line, [&](Counters& counters) { ++(why == Drop::shed ? counters.shed : counters.expired); });
  }
  self.unqueue(*slot);
  slot->hash = static_cast<std::uint32_t>(why);
  slot->up = nullptr;
  if (self.first_dropped == nullptr)
    self.first_dropped = slot;
  else
    self.last_dropped->up = slot;
  self.last_dropped = slot;
  has_drops_ = true;
  self.stir();
}

void Engine::report_each_drop() noexcept {
  State& self = state();
  auto held = lock();
  Slot* next = std::exchange(self.first_dropped, nullptr);
  has_drops_ = false;
  while (Slot* slot = next) {
    next = static_cast<Slot*>(slot->up);
    held = {};
    if (self.on_drop) self.on_drop(task_in(slot), static_cast<Drop>(slot->hash));
    self.task_type->destroy(task_in(slot));
    held = lock();
    self.slab.give_back(slot);
  }
}

void Engine::drop_expired() {
  const ReportingLock held{*this};
  state().tell_time();
  state().expire();
}

void Engine::reprioritize(Slot* slot, std::int64_t priority) noexcept {
  state().tree->reprioritize(*slot, priority);
  state().stir();
}

Slot* Engine::try_next() {
  const ReportingLock held{*this};
  Slot* slot = state().start_next();
  if (thread_safe_ && slot != nullptr && (state().tree->waiting() > 0 || state().draining)) state().pass_on();
  return slot;
}

Slot* Engine::next(const std::stop_token& stop, std::optional<Clock::time_point> deadline) {
  State& self = state();
  std::optional<std::stop_callback<std::function<void()>>> on_stop;
  for (;;) {
    library::Bell::Listener listener{self.bell};
    std::optional<Clock::time_point> wake;
    {
      const ReportingLock held{*this};
      Slot* slot = stop.stop_requested() ? nullptr : self.start_next();
      if (slot != nullptr || stop.stop_requested() || self.is_drained() ||
          (deadline && Clock::now() >= *deadline)) {
        if (self.tree->waiting() > 0 || self.draining) self.pass_on();
        return slot;
      }
      wake = self.wake_time(deadline);
    }
    if (!on_stop) on_stop.emplace(stop, [&self] { self.bell.ring_all(); });
    listener.wait(wake);
  }
}

void Engine::drain(bool to_the_end) {
  const auto held = lock();
  state().draining = true;
  state().to_the_end = to_the_end;
  state().pass_on();
}

Resources Engine::resources_of(const Slot* slot) const {
  const auto held = lock();
  return shape_of(*slot->line).named;
}

double Engine::cost_of(const Slot* slot) const {
  const auto held = lock();
  return value_of(slot->cost);
}

void Engine::set_cost(Slot* slot, double cost) {
  State& self = state();
  const core::Cost checked{cost};
  self.control([&] {
    if (slot->line == nullptr) throw std::invalid_argument("the lease is closed, so its cost is settled");
    const double more = value_of(checked) - value_of(slot->cost);
    self.tree->set_cost(*slot, checked);
    if (self.tallies) self.tallies->count(*slot->line, [&](Counters& counters) { counters.cost += more; });
  });
}

void Engine::close(Slot* slot) noexcept {
  const auto held = lock();
  state().finish(*slot);
}

void Engine::release(Slot* slot) noexcept {
  auto held = lock();
  if (slot->line != nullptr) state().finish(*slot);
  state().free_run(slot->run);
  state().slab.give_back(slot);
  state().delete_if_unused(std::move(held));
}

}  // namespace fairfeed::detail
