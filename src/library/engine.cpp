#include "fairfeed/detail/engine.h"

#include <algorithm>
#include <utility>

#include "core/tree.h"
#include "library/bell.h"
#include "library/slab.h"

namespace fairfeed::detail {

/// While a slot is staged, `rank` and `line` hold the arguments for `commit`. Once closed, `line` is null.
struct Slot : core::Job {
  Slot* chain = nullptr;
  std::uint32_t hash = 0;
  std::uint32_t run = 0;
};

namespace {

constexpr std::uint32_t runs_always_kept = 4'096;

std::size_t rounded_up(std::size_t size, std::size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}
std::size_t alignment_for(const TaskType& type) { return std::max(alignof(Slot), type.alignment); }
std::size_t offset_for(const TaskType& type) { return rounded_up(sizeof(Slot), type.alignment); }

// Scrambles a hash, since std::hash of an integer is the integer. Consecutive ids stay adjacent in groups of
// 256, which helps the cache, and the groups are scattered, so that no stride of ids fills one bucket.
std::uint32_t folded(std::uint64_t hash) {
  return static_cast<std::uint32_t>(hash + core::mix(0, hash >> 8U));
}

[[noreturn, gnu::noinline]] void refuse_duplicate(const TaskType& type, IdRef id) {
  throw Refused(Refused::Cause::duplicate_id, "a task with " + type.show_id(id.id) + " is queued or running");
}

}  // namespace

class Engine::State final : public Engine, public core::Tree::Herald {
 public:
  explicit State(Setup setup)
      : Engine(setup.thread_safe, offset_for(*setup.type)),
        task_type(std::move(setup.type)),
        clock(std::move(setup.clock)),
        slab(rounded_up(task_offset_ + task_type->size, alignment_for(*task_type)),
             alignment_for(*task_type)),
        tree(setup.policy, thread_safe_ ? [this] { bell.ring_one(); } : std::function<void()>{}) {}

  void tell_time() {
    if (tree.needs_clock()) read_clock();
  }
  [[gnu::noinline]] void read_clock() {
    tree.advance(std::chrono::floor<core::Duration>(clock ? clock() : Clock::now()));
  }

  // Wakes a waiting thread. One is enough: a thread that leaves `next` with tasks still queued wakes another.
  void stir() {
    if (thread_safe_) ring();
  }
  [[gnu::noinline]] void ring() { draining ? bell.ring_all() : bell.ring_one(); }

  [[nodiscard]] Slot* look_up(IdRef id) const {
    return slots.find(folded(id.hash), [&](Slot& slot) {
      return id.id == nullptr ? slot.number() == id.hash : task_type->has_id(task_in(&slot), slot.run, id.id);
    });
  }

  [[gnu::always_inline]] Slot* start_next() {
    tell_time();
    if (free_runs.empty()) {
      if (free_runs.capacity() <= runs_made) free_runs.reserve(2 * std::size_t{runs_made} + 1);
      free_runs.push_back(++runs_made);
    }
    auto* slot = static_cast<Slot*>(tree.next(task_type->has_own_ids ? this : nullptr));
    if (slot == nullptr) return nullptr;
    slot->run = free_runs.back();
    free_runs.pop_back();
    return slot;
  }

  void announce(core::Job& job) override {
    task_type->keep_id(task_in(static_cast<Slot*>(&job)), free_runs.back());
  }

  [[gnu::always_inline]] void finish(Slot& slot) noexcept {
    try {
      tell_time();
    } catch (...) {  // closing a lease must not fail, so use the last known time
    }
    tree.finish(slot, tree.now() - slot.started());
    slot.line = nullptr;
    slots.erase(slot);
    stir();
  }

  void free_run(std::uint32_t run) noexcept {
    free_runs.push_back(run);
    if (runs_made <= runs_always_kept || free_runs.size() < runs_made) return;
    std::vector<std::uint32_t>{}.swap(free_runs);
    runs_made = 0;
    task_type->drop_ids();
  }

  [[nodiscard]] bool is_drained() const {
    return draining && !tree.can_go_on() && !(to_the_end && tree.running() > 0);
  }

  template <class Change>
  void control(Change change) {
    const auto held = lock();
    tell_time();
    change();
    stir();
  }

  // Returns the earlier of `deadline` and the next token. `clock` may differ from Clock, so the token's time
  // is converted as a delay from now.
  [[nodiscard]] std::optional<Clock::time_point> wake_time(std::optional<Clock::time_point> deadline) const {
    const std::optional<core::Time> token = tree.next_token();
    if (!token) return deadline;
    return std::min(deadline.value_or(Clock::time_point::max()), Clock::now() + (*token - tree.now()));
  }

  void delete_if_unused(std::unique_lock<std::mutex> held) {
    if (owned || slab.used() > 0) return;
    held = {};
    delete this;
  }

  std::unique_ptr<TaskType> task_type;
  std::function<Clock::time_point()> clock;
  library::Bell bell;
  library::Slab slab;
  core::Tree tree;
  core::HashedSet<Slot> slots;  // every staged, queued and running task
  // Unused run numbers, reserved in full so that closing never allocates.
  std::vector<std::uint32_t> free_runs;
  std::uint64_t numbers = 0;
  std::uint32_t runs_made = 0;
  bool draining = false;
  bool to_the_end = false;
  bool owned = true;
};

Engine::State& Engine::state() { return static_cast<State&>(*this); }
const Engine::State& Engine::state() const { return static_cast<const State&>(*this); }

Engine::Owner Engine::make(Setup setup) { return Owner{new State{std::move(setup)}}; }

// A queued task may own a lease, so the tasks are destroyed outside the lock, once none is in the tree.
void Engine::Disown::operator()(Engine* engine) const noexcept {
  State& self = engine->state();
  auto held = self.lock();
  Slot* queued = nullptr;
  self.slots.for_each([&](Slot& slot) {
    if (slot.run != 0) return;
    self.tree.remove(slot);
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

Slot* Engine::stage(const void* subject, IdRef id, const Terms& terms) {
  State& self = state();
  if (id.id != nullptr && self.look_up(id) != nullptr) refuse_duplicate(*self.task_type, id);
  const core::Cost cost =
      terms.cost == 1 && terms.estimate.count() == 0 ? core::Cost{} : core::checked_cost(terms);
  self.tell_time();
  const auto estimate = std::chrono::ceil<core::Duration>(terms.estimate);
  core::Destination to = self.tree.route(subject, {estimate, {}, terms.kind});

  auto* slot = new (self.slab.take()) Slot;
  slot->rank = {terms.priority, to.sort_key, ++self.numbers};
  slot->cost = cost;
  slot->billed = estimate;
  slot->line = &to.release();
  self.slots.insert(*slot, folded(id.id != nullptr ? id.hash : slot->number()));
  return slot;
}

void Engine::commit(Slot* slot) noexcept {
  State& self = state();
  self.tree.put(*slot, *slot->line,
                {slot->number(), slot->rank.high, slot->rank.low, slot->cost, slot->billed});
  self.stir();
}

void Engine::abandon(Slot* slot) noexcept {
  State& self = state();
  self.tree.let_go(*slot->line);
  self.slots.erase(*slot);
  self.slab.give_back(slot);
}

Slot* Engine::find(IdRef id) const {
  Slot* slot = state().look_up(id);
  return slot != nullptr && slot->run == 0 ? slot : nullptr;
}

void Engine::remove(Slot* slot) noexcept {
  State& self = state();
  self.tree.remove(*slot);
  self.slots.erase(*slot);
  self.task_type->destroy(task_in(slot));
  self.slab.give_back(slot);
  self.stir();
}

void Engine::reprioritize(Slot* slot, std::int64_t priority) noexcept {
  state().tree.reprioritize(*slot, priority);
  state().stir();
}

Reason Engine::explain(IdRef id, Slot*& ahead) {
  State& self = state();
  const Slot* slot = self.look_up(id);
  if (slot == nullptr) return {Reason::Kind::unknown, {}, "there is no such task"};
  if (slot->run != 0) return {Reason::Kind::running, path_of(*slot->line), "it is running"};
  self.tell_time();
  core::Diagnosis found = self.tree.explain(*slot);
  ahead = static_cast<Slot*>(found.ahead);
  return std::move(found.reason);
}

Slot* Engine::try_next() {
  const auto held = lock();
  Slot* slot = state().start_next();
  if (thread_safe_ && slot != nullptr && (state().tree.waiting() > 0 || state().draining)) state().stir();
  return slot;
}

Slot* Engine::next(const std::stop_token& stop, std::optional<Clock::time_point> deadline) {
  State& self = state();
  std::optional<std::stop_callback<std::function<void()>>> on_stop;
  for (bool waited = false;; waited = true) {
    library::Bell::Listener listener{self.bell};
    auto held = lock();
    Slot* slot = stop.stop_requested() ? nullptr : self.start_next();
    if (slot != nullptr || stop.stop_requested() || self.is_drained() ||
        (deadline && Clock::now() >= *deadline)) {
      if (self.tree.waiting() > 0 || self.draining) self.stir();
      return slot;
    }
    const std::optional<Clock::time_point> wake = self.wake_time(deadline);
    held = {};
    if (!waited) on_stop.emplace(stop, [&self] { self.bell.ring_all(); });
    listener.wait(wake);
  }
}

void Engine::drain(bool to_the_end) {
  const auto held = lock();
  state().draining = true;
  state().to_the_end = to_the_end;
  state().stir();
}

std::optional<Clock::time_point> Engine::next_token() const {
  const auto held = lock();
  return state().tree.next_token();
}

std::size_t Engine::waiting() const {
  const auto held = lock();
  return state().tree.waiting();
}

std::size_t Engine::running() const {
  const auto held = lock();
  return state().tree.running();
}

std::vector<NodeState> Engine::snapshot() {
  const auto held = lock();
  state().tell_time();
  return state().tree.snapshot();
}

void Engine::set_share(const Path& path, double share) {
  state().control([&] { state().tree.set_share(path, core::Share{share}); });
}

void Engine::set_limit(const Path& path, const Resources& capacity) {
  state().control([&] { state().tree.set_limit(path, capacity); });
}

void Engine::set_rate(const Path& path, const Rate& rate) {
  state().control([&] { state().tree.set_rate(path, rate); });
}

void Engine::set_paused(const Path& path, bool paused) {
  state().control([&] { state().tree.set_paused(path, paused); });
}

Resources Engine::resources_of(const Slot* slot) { return shape_of(*slot->line).named; }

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
