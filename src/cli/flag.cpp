#include "cli/flag.h"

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
  try {
    return text::parse_whole(value, least, most);
  } catch (const std::invalid_argument&) {
    refuse_flag(flag, value, fmt::format("give a whole number from {} to {}", least, most));
  }
}

}  // namespace fairfeed::cli
