// Amounts of resources, in thousandths, so that what is taken and given back cancels exactly.
#pragma once

#include <cstdint>
#include <string>

#include "core/units.h"
#include "fairfeed/resources.h"

namespace fairfeed::core {

using Amount = std::int64_t;

[[nodiscard]] bool is_amount(double value);

/// Rounds to the nearest thousandth, but never rounds a positive value to zero. Clamps a value out of range.
Amount to_amount(double value);
double from_amount(Int128 amount);

/// Throws std::invalid_argument unless every amount in `resources` passes `is_amount`.
void check_amounts(const Resources& resources);

/// Formats a number with as few digits as possible, and never with an exponent.
std::string shown(double value);

}  // namespace fairfeed::core
