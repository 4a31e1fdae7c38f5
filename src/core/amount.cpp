#include "core/amount.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>

#include "core/limits.h"

namespace fairfeed::core {

constexpr Amount one = 1'000;

bool is_amount(double value) { return value >= 0 && value <= limits::max_amount; }

// The whole part is converted separately, since a double cannot hold the thousandths of a large value.
Amount to_amount(double value) {
  if (!(value > 0)) return 0;
  value = std::min(value, limits::max_amount);
  const auto whole = static_cast<Amount>(value);
  const auto halves = static_cast<Amount>((value - static_cast<double>(whole)) * 2 * one);
  return std::max<Amount>(whole * one + (halves + 1) / 2, 1);
}

double from_amount(Int128 amount) {
  const Int128 whole = amount / one;
  return amount % one == 0 ? static_cast<double>(whole) : static_cast<double>(amount) / one;
}

void check_amounts(const Resources& resources) {
  for (const auto& [name, amount] : resources) {
    if (is_amount(amount)) continue;
    throw std::invalid_argument("a pool cannot have " + shown(amount) + " " + name +
                                "; an amount is from 0 to " + shown(limits::max_amount));
  }
}

std::string shown(double value) {
  std::array<char, 400> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr};
}

}  // namespace fairfeed::core
