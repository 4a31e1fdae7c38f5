#include "cli/flag.h"

#include <stdexcept>

#include <fmt/core.h>

#include "text/display.h"
#include "text/input_error.h"
#include "text/numbers.h"

namespace fairfeed::cli {

std::int64_t whole_flag(std::string_view flag, std::string_view value, std::int64_t least,
                        std::int64_t most) {
  try {
    return text::parse_whole(value, least, most);
  } catch (const std::invalid_argument&) {
    refuse_flag(flag, value, fmt::format("give a whole number from {} to {}", least, most));
  }
}

std::chrono::microseconds duration_flag(std::string_view flag, std::string_view value) {
  try {
    const std::chrono::duration<double> seconds = text::parse_duration(value);
    if (seconds.count() < 0 || seconds > std::chrono::years{100})
      throw std::invalid_argument("is not from 0 to a hundred years");
    return std::chrono::round<std::chrono::microseconds>(seconds);
  } catch (const std::invalid_argument& error) {
    const std::string_view cause = error.what();
    refuse_flag(
        flag, value,
        fmt::format("this {}; write seconds, or a duration like 30m", cause.substr(0, cause.find(';'))));
  }
}

std::chrono::microseconds span_flag(std::string_view flag, std::string_view value) {
  const std::chrono::microseconds span = duration_flag(flag, value);
  if (span < std::chrono::seconds{1} || span > limits::max_timeout)
    refuse_flag(flag, value, "this must be from a second to ten years");
  return span;
}

}  // namespace fairfeed::cli
