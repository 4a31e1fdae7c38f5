// The type-erased function behind `simulate`. Not for use by programs.
#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <ranges>
#include <string>
#include <type_traits>
#include <vector>

#include "fairfeed/detail/rules.h"
#include "fairfeed/simulation.h"

namespace fairfeed::detail {

/// A range whose elements have stable addresses, such as a container or a span.
template <class Range>
concept StoredRange = std::ranges::forward_range<const Range> &&
    std::is_lvalue_reference_v<std::ranges::range_reference_t<const Range>>;

struct SimulatedTask {
  const void* task = nullptr;
  std::chrono::duration<double> arrival{};
  std::chrono::duration<double> runtime{};
  std::string user;
  Terms terms;
};

Simulation simulate(const RulePtr& policy, const std::vector<SimulatedTask>& tasks, std::size_t max_running,
                    const std::map<std::string, double>& shares);

}  // namespace fairfeed::detail
