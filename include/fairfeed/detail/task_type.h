// How a task type gives its ids. Not for use by programs.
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
  }
}

template <class Task>
using OwnId = std::remove_cvref_t<decltype(own_id(std::declval<const Task&>()))>;

template <class Task>
inline constexpr bool has_own_id = !std::is_void_v<OwnId<Task>>;

template <class Task>
using IdOf = std::conditional_t<has_own_id<Task>, OwnId<Task>, std::uint64_t>;

template <class Task>
IdRef refer_to(const IdOf<Task>& id) {
  if constexpr (has_own_id<Task>) {
    return {&id, std::hash<IdOf<Task>>{}(id)};
  } else {
    return {nullptr, id};
  }
}

template <class Task>
IdOf<Task> id_in(const Engine& engine, Slot* slot) {
  if constexpr (has_own_id<Task>) {
    return own_id(*static_cast<const Task*>(engine.task_in(slot)));
  } else {
    return Engine::number_of(slot);
  }
}

template <class Task>
class TaskTypeOf final : public TaskType {
  using Id = IdOf<Task>;

 public:
  TaskTypeOf() : TaskType(sizeof(Task), alignof(Task), has_own_id<Task>) {}

  void destroy(void* task) const noexcept override { std::destroy_at(static_cast<Task*>(task)); }

  void keep_id([[maybe_unused]] const void* task, [[maybe_unused]] std::uint32_t run) override {
    if constexpr (has_own_id<Task>) {
      if (running_.size() <= run) running_.resize(run + 1);
      running_[run] = own_id(*static_cast<const Task*>(task));
    }
  }

  [[nodiscard]] bool has_id([[maybe_unused]] const void* task, std::uint32_t run,
                            const void* id) const override {
    const Id& wanted = *static_cast<const Id*>(id);
    if constexpr (has_own_id<Task>) {
      if (run == 0) return own_id(*static_cast<const Task*>(task)) == wanted;
    }
    return running_[run] == wanted;
  }

  [[nodiscard]] std::string show_id([[maybe_unused]] const void* id) const override {
    if constexpr (std::integral<Id>) {
      return "the id " + std::to_string(*static_cast<const Id*>(id));
    } else if constexpr (std::convertible_to<const Id&, std::string_view>) {
      return "the id \"" + std::string{*static_cast<const Id*>(id)} + '"';
    } else {
      return "this id";
    }
  }

 private:
  std::vector<std::optional<Id>> running_;
};

}  // namespace fairfeed::detail
