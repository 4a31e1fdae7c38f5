// Amounts of resources, in thousandths, so that what is taken and given back cancels exactly.
#pragma once

#include <cstdint>
#include <string>

#include "core/units.h"
#include "fairfeed/resources.h"

namespace fairfeed::core {

using Amount = std::int64_t;

[[nodiscard]] bool is_amount(double value);

/// The nearest, except that only zero becomes zero. A value out of range becomes the nearest that is in it.
Amount to_amount(double value);
double from_amount(Int128 amount);

/// Throws std::invalid_argument unless every one `is_amount`.
void check_amounts(const Resources& resources);

/// As short as it can be, and never with an exponent.
std::string shown(double value);

}  // namespace fairfeed::core
