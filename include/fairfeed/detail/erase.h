// Wraps a program's functions of its own task type as type-erased functions that the core can call. Not for
// use by programs.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "fairfeed/detail/rules.h"

namespace fairfeed {
template <class Task>
struct Partition;
}

// NOLINTBEGIN(performance-unnecessary-value-param): a policy is built once, from small values
namespace fairfeed::detail {

template <class Task, class Function>
decltype(auto) call(const Function& function, const void* task) {
  static_assert(std::invocable<const Function&, const Task&>,
                "a policy's function takes a const Task&, or is a pointer to a member of Task");
  return std::invoke(function, *static_cast<const Task*>(task));
}

template <class Key>
void set_key(Route& route, Key&& key) {
  using Plain = std::remove_cvref_t<Key>;
  if constexpr (std::integral<Plain> || std::is_enum_v<Plain>) {
    route.key = route.buffer = Path::Key{key};
  } else {
    static_assert(std::convertible_to<Key, std::string_view>, "a key is a string, an integer or an enum");
    route.key = key;
    if constexpr (!std::is_lvalue_reference_v<Key> && !std::is_pointer_v<Plain> &&
                  !std::same_as<Plain, std::string_view>) {
      route.key = route.buffer = route.key;
    }
  }
}

template <class Task, class KeyOf>
Router router(KeyOf key_of) {
  using Result = std::remove_cvref_t<decltype(call<Task>(key_of, nullptr))>;
  if constexpr (std::same_as<Result, Partition<Task>>) {
    return {[key_of](const void* task, Route& route) {
              const Partition<Task>& partition = call<Task>(key_of, task);
              route.key = route.buffer = partition.key;
              route.level = partition.level;
              if (partition.policy) route.rule = rule_of(*partition.policy);
            },
            true};
  } else {
    return {[key_of](const void* task, Route& route) { set_key(route, call<Task>(key_of, task)); }, false};
  }
}

template <class Key>
std::uint64_t sort_key(Key key) {
  if constexpr (requires { key.time_since_epoch(); }) {
    return sort_key(key.time_since_epoch());
  } else if constexpr (requires { key.count(); }) {
    return sort_key(key.count());
  } else if constexpr (std::is_enum_v<Key>) {
    return sort_key(static_cast<std::underlying_type_t<Key>>(key));
  } else if constexpr (std::floating_point<Key>) {
    return sortable(static_cast<double>(key));
  } else {
    static_assert(std::integral<Key>, "ordered_by takes a number, an enum, a duration or a time point");
    return static_cast<std::uint64_t>(key) ^ (std::is_signed_v<Key> ? std::uint64_t{1} << 63U : 0);
  }
}

struct OneOfEach {};

template <class Task, class DemandOf>
Demander demander(DemandOf demand_of) {
  if constexpr (std::same_as<DemandOf, OneOfEach>) {
    return {};
  } else if constexpr (std::is_arithmetic_v<std::remove_cvref_t<decltype(call<Task>(demand_of, nullptr))>>) {
    return {{}, [demand_of](const void* task) { return static_cast<double>(call<Task>(demand_of, task)); }};
  } else {
    return {[demand_of](const void* task) -> Resources { return call<Task>(demand_of, task); }, {}};
  }
}

/// What a policy builder returns. It becomes a Policy<Task> once the task type is known.
template <class Make>
struct Recipe {
  Make make;
};
template <class Make>
Recipe(Make) -> Recipe<Make>;

template <class Task>
using For = std::type_identity<Task>;

}  // namespace fairfeed::detail
// NOLINTEND(performance-unnecessary-value-param)
