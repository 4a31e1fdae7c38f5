// Finds, stores and compares the ids of a task type. Not for use by programs.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "fairfeed/detail/engine.h"

namespace fairfeed::detail {

template <class Task>
decltype(auto) own_id(const Task& task) {
  if constexpr (requires { task.id(); }) {
    return task.id();
  } else if constexpr (requires { task.id; }) {
    return (task.id);
  } else if constexpr (requires { task->id(); }) {
    return task->id();
  } else if constexpr (requires { task->id; }) {
    return (task->id);
  } else {
    static_assert(
        !requires(Task other) { other.id(); }, "a task's id() must be const");
  }
}

template <class Task>
using OwnId = std::remove_cvref_t<decltype(own_id(std::declval<const Task&>()))>;

template <class Task>
inline constexpr bool has_own_id = !std::is_void_v<OwnId<Task>>;

template <class Task>
inline constexpr bool has_text_id = std::convertible_to<OwnId<Task>, std::string_view>;

/// The type in which a task's id is stored. A text id is copied, even if the task holds only a view of it.
template <class Task>
using IdOf = std::conditional_t<has_text_id<Task>, std::string,
                                std::conditional_t<has_own_id<Task>, OwnId<Task>, std::uint64_t>>;

/// The type by which a task's id is looked up.
template <class Task>
using IdView = std::conditional_t<has_text_id<Task>, std::string_view, IdOf<Task>>;

template <class Task>
IdRef refer_to(const IdView<Task>& id) {
  static_assert(std::is_default_constructible_v<std::hash<IdView<Task>>>, "a task's id needs a std::hash");
  if constexpr (has_own_id<Task>) {
    return {&id, std::hash<IdView<Task>>{}(id)};
  } else {
    return {nullptr, id};
  }
}

template <class Task>
class TaskTypeOf final : public TaskType {
 public:
  TaskTypeOf() : TaskType(sizeof(Task), alignof(Task), has_own_id<Task>) {}

  /// Returns the id of the task in `slot`. The caller holds the engine's lock.
  static IdOf<Task> id_in(const Engine& engine, Slot* slot) {
    if constexpr (has_own_id<Task>) {
      const std::uint32_t run = Engine::run_of(slot);
      if (run != 0) return *static_cast<const TaskTypeOf&>(engine.type()).running_[run];
      return IdOf<Task>(own_id(*static_cast<const Task*>(engine.task_in(slot))));
    } else {
      return Engine::number_of(slot);
    }
  }

  void destroy(void* task) const noexcept override { std::destroy_at(static_cast<Task*>(task)); }

  void keep_id([[maybe_unused]] const void* task, [[maybe_unused]] std::uint32_t run) override {
    if constexpr (has_own_id<Task>) {
      if (running_.size() <= run) running_.resize(run + 1);
      running_[run] = own_id(*static_cast<const Task*>(task));
    }
  }

  void drop_ids() noexcept override { decltype(running_){}.swap(running_); }

  [[nodiscard]] bool has_id([[maybe_unused]] const void* task, std::uint32_t run,
                            const void* id) const override {
    const auto& wanted = *static_cast<const IdView<Task>*>(id);
    if constexpr (has_own_id<Task>) {
      if (run == 0) return wanted == own_id(*static_cast<const Task*>(task));
    }
    return wanted == *running_[run];
  }

  [[nodiscard]] std::string show_id([[maybe_unused]] const void* id) const override {
    if constexpr (std::integral<IdView<Task>>) {
      return "the id " + std::to_string(*static_cast<const IdView<Task>*>(id));
    } else if constexpr (has_text_id<Task>) {
      return "the id \"" + std::string{*static_cast<const std::string_view*>(id)} + '"';
    } else {
      return "this id";
    }
  }

 private:
  std::vector<std::optional<IdOf<Task>>> running_;
};

}  // namespace fairfeed::detail
