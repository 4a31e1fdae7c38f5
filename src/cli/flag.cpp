#include "cli/flag.h"

#include <cmath>
#include <stdexcept>

#include <fmt/core.h>

#include "text/display.h"
#include "text/input_error.h"
#include "text/numbers.h"

namespace fairfeed::cli {

void refuse_flag(std::string_view flag, std::string_view value, std::string_view cause) {
  throw text::InputError(fmt::format("fairfeed: {} {}: {}", flag, text::clipped(value, 60), cause));
}

std::int64_t whole_flag(std::string_view flag, std::string_view value, std::int64_t least,
                        std::int64_t most) {
  const std::string advice = fmt::format("give a whole number from {} to {}", least, most);
  try {
    const double number = text::parse_number(value);
    if (number == std::floor(number) && number >= static_cast<double>(least) &&
        number <= static_cast<double>(most)) {
      return static_cast<std::int64_t>(number);
    }
  } catch (const std::invalid_argument& error) {
    refuse_flag(flag, value, fmt::format("{} {}; {}", text::quote(value), error.what(), advice));
  }
  refuse_flag(flag, value, advice);
}

}  // namespace fairfeed::cli
