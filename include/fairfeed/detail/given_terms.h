// The terms that a call to `put` names. Not for use by programs.
#pragma once

#include <cstdint>
#include <optional>

#include "fairfeed/settings.h"

namespace fairfeed::detail {

/// Braces such as `{.priority = 1}` initialize this rather than Terms, so that a field which they leave out
/// can be told from one that they set to its default.
struct GivenTerms {
  [[nodiscard]] Terms over(const Terms& usual) const {
    return {priority.value_or(usual.priority), cost.value_or(usual.cost), estimate.value_or(usual.estimate),
            kind.value_or(usual.kind), deadline.value_or(usual.deadline)};
  }

  std::optional<std::int64_t> priority{};
  std::optional<double> cost{};
  std::optional<Clock::duration> estimate{};
  std::optional<std::uint64_t> kind{};
  std::optional<Clock::time_point> deadline{};
};

/// Stands for the terms of a call that names none.
struct NoTerms {};

}  // namespace fairfeed::detail
