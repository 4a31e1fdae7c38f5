#pragma once

#include <chrono>
#include <string_view>

namespace fairfeed::text {

/// Returns whether `text` starts like a date, with a year and then a dash or slash.
bool looks_like_date(std::string_view text);

/// Parses "2027-01-31", "2027/01/31 09:30" or "2027-01-31T09:30:15.5+01:00" as the time since 1970. The
/// default zone is UTC. Throws std::invalid_argument with a phrase such as "is not a date".
std::chrono::duration<double> parse_date(std::string_view text);

}  // namespace fairfeed::text
