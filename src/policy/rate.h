// A rate as people write it.
#pragma once

#include <string>
#include <string_view>

#include "fairfeed/settings.h"

namespace fairfeed::policy {

/// Parses a rate such as "100/s", "1/30s" or "1000 tokens/m", or throws std::invalid_argument. If it counts
/// something other than jobs, the name of that is stored in `unit`.
Rate parse_rate(std::string_view written, std::string& unit);

}  // namespace fairfeed::policy
