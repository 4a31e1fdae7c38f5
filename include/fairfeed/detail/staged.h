// A task that is being added to a scheduler. Not for use by programs.
#pragma once

#include <concepts>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>

#include "fairfeed/detail/task_type.h"

namespace fairfeed::detail {

template <class Range, class Task>
concept RangeOf = std::ranges::input_range<Range> && !std::convertible_to<Range, Task> &&
                  (std::same_as<std::ranges::range_value_t<Range>, Task> ||
                   std::convertible_to<std::ranges::range_reference_t<Range>, Task>);

/// Holds a task that is routed and stored, but not yet queued. The destructor discards the task unless
/// `commit` was called. The caller holds the engine's lock for the object's whole life.
template <class Task>
class Staged {
 public:
  /// Routes `subject` and stores `task`. If the policy refuses `subject`, `task` is not moved from. See
  /// Engine::stage for `is_a_try`.
  template <class Source>
  Staged(Engine& engine, const void* subject, Source&& task, const Terms& terms, bool is_a_try = false)
      : engine_(engine) {
    if constexpr (has_own_id<Task>) {
      slot_ = engine.stage(subject, refer_to<Task>(own_id(task)), terms, is_a_try);
    } else {
      slot_ = engine.stage(subject, {}, terms, is_a_try);
    }
    if (is_a_try && slot_ == nullptr) return;
    try {
      ::new (engine.task_in(slot_)) Task(std::forward<Source>(task));
    } catch (...) {
      engine.abandon(slot_);
      throw;
    }
  }

  Staged(Staged&& other) noexcept : engine_(other.engine_), slot_(std::exchange(other.slot_, nullptr)) {}
  Staged& operator=(Staged&&) = delete;

  ~Staged() {
    if (slot_ == nullptr) return;
    std::destroy_at(&task());
    engine_.abandon(slot_);
  }

  [[nodiscard]] bool was_refused() const { return slot_ == nullptr; }
  [[nodiscard]] Task& task() const { return *static_cast<Task*>(engine_.task_in(slot_)); }
  [[nodiscard]] IdOf<Task> id() const { return TaskTypeOf<Task>::id_in(engine_, slot_); }
  void commit() noexcept { engine_.commit(std::exchange(slot_, nullptr)); }

 private:
  Engine& engine_;
  Slot* slot_;
};

}  // namespace fairfeed::detail
