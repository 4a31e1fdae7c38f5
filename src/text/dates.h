#pragma once

#include <chrono>
#include <string_view>

namespace fairfeed::text {

/// True if `text` starts as a date does, with a year and a dash or slash.
bool looks_like_date(std::string_view text);

/// The time since 1970 of "2027-01-31", "2027/01/31 09:30" or "2027-01-31T09:30:15.5+01:00". With no zone it
/// is UTC. Throws std::invalid_argument with a phrase that follows the quoted text.
std::chrono::duration<double> parse_date(std::string_view text);

}  // namespace fairfeed::text
