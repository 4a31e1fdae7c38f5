// The flags that say what this machine has for jobs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fairfeed/resources.h"

namespace fairfeed::cli {

// Each of these throws text::InputError.

/// Reads flags like NAME=VALUE.
std::map<std::string, std::string> pairs_in(std::string_view flag, const std::vector<std::string>& pairs);
/// Reads `--has`, and checks that this process can see that many devices. `usual` has the defaults.
Resources parse_has(const std::vector<std::string>& flags, const Resources& usual = {});
/// This machine's cpus and memory.
Resources usual_resources();
/// Reads `-j`, which by default is one for each core.
std::size_t parse_workers(const std::optional<std::string>& flag, std::int64_t least);

}  // namespace fairfeed::cli
