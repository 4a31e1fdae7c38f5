// The state behind an Engine, and the steps that its calls share.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "core/tree.h"
#include "fairfeed/detail/engine.h"
#include "library/bell.h"
#include "library/deadlines.h"
#include "library/slab.h"
#include "library/tallies.h"
#include "library/waker.h"

namespace fairfeed::detail {

/// While a slot is staged, `rank` and `line` hold the arguments for `commit`. Once closed, `line` is null.
/// Once dropped, `up` links it to the next dropped slot and `hash` holds the reason. If the engine counts,
/// the time at which the task was put follows the slot.
struct Slot : core::Job {
  Slot* chain = nullptr;
  std::uint32_t hash = 0;
  std::uint32_t run = 0;
};

class Engine::State final : public Engine, public core::Tree::Herald {
 public:
  explicit State(Setup setup);

  [[nodiscard]] std::unique_ptr<core::Tree> make_tree(const RulePtr& policy);

  void tell_time() const {
    if (tree->needs_clock() || is_timed) read_clock();
  }
  void read_clock() const;

  /// Wakes a waiting thread. One is enough: a thread that leaves `next` with tasks still queued wakes
  /// another.
  void pass_on() {
    if (thread_safe_) ring();
  }
  void ring();

  /// Call after any change that may let a task start.
  void stir() {
    pass_on();
    if (waker && tree->waiting() > 0) waker->wake();
  }

  [[nodiscard]] Slot* look_up(IdRef id) const;
  bool prepare(Slot& slot, const Terms& terms, bool is_a_try);
  void end_plans(bool is_carried_out) noexcept;
  void unqueue(Slot& slot) noexcept;
  void expire() noexcept;
  Slot* start_next();
  void note_start(Slot& slot) noexcept;
  void announce(core::Job& job) override;
  void finish(Slot& slot) noexcept;
  void free_run(std::uint32_t run) noexcept;
  [[nodiscard]] bool is_drained() const;
  [[nodiscard]] std::optional<core::Time> next_event() const;
  [[nodiscard]] std::optional<Clock::time_point> wake_time(std::optional<Clock::time_point> deadline) const;
  void delete_if_unused(std::unique_lock<std::mutex> held);

  template <class Change>
  void control(Change change) {
    const auto held = lock();
    tell_time();
    change();
    stir();
  }

  std::unique_ptr<TaskType> task_type;
  std::function<Clock::time_point()> clock;
  std::function<void(void*, Drop)> on_drop;
  library::Bell bell;
  std::unique_ptr<library::Waker> waker;
  library::Slab slab;
  std::unique_ptr<core::Tree> tree;
  core::HashedSet<Slot> slots;  // every staged, queued and running task
  // Unused run numbers, reserved in full so that closing never allocates.
  std::vector<std::uint32_t> free_runs;
  std::uint64_t numbers = 0;
  std::uint32_t runs_made = 0;
  bool is_timed = false;  // it counts, or a task has had a deadline
  bool draining = false;
  bool to_the_end = false;
  bool owned = true;

  std::unique_ptr<library::Tallies> tallies;
  library::Deadlines deadlines;
  std::size_t staged = 0;
  std::vector<core::Node*> planned;  // the bounded lines of the staged tasks
  std::vector<Slot*> to_shed;        // the tasks that make room for those
  Slot* first_dropped = nullptr;
  Slot* last_dropped = nullptr;
};

inline Engine::State& Engine::state() { return static_cast<State&>(*this); }
inline const Engine::State& Engine::state() const { return static_cast<const State&>(*this); }

}  // namespace fairfeed::detail
