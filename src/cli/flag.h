// Parsers for the values of flags. Each throws a text::InputError that names the flag and the value.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "text/input_error.h"

namespace fairfeed::cli {

using text::refuse_flag;

std::int64_t whole_flag(std::string_view flag, std::string_view value, std::int64_t least, std::int64_t most);

/// Parses a number of seconds, or a duration with units such as 30m, of at most a hundred years.
std::chrono::microseconds duration_flag(std::string_view flag, std::string_view value);

/// Likewise, but from a second to ten years.
std::chrono::microseconds span_flag(std::string_view flag, std::string_view value);

}  // namespace fairfeed::cli
