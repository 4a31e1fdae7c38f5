// The flags that say what this machine has for jobs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fairfeed/resources.h"
#include "worker/gpus.h"
#include "worker/process.h"

namespace fairfeed::cli {

struct Machine {
  Resources has;
  std::vector<worker::Card> watched_gpus;  ///< These are set under `--has gpus=auto`.
};

/// Warns if there are fewer slots than GPUs.
void warn_of_idle_gpus(const Machine& machine, std::size_t slots);

/// Returns the options that `--enforce` gives worker processes, and says how it is done.
worker::ProcessOptions enforcing(bool is_wanted);

// Each of these throws text::InputError.

/// Parses flag values of the form NAME=VALUE.
std::map<std::string, std::string> pairs_in(std::string_view flag, const std::vector<std::string>& pairs);
/// Parses `--has` over the defaults in `usual`, and checks that this process can see that many devices.
Machine parse_has(const std::vector<std::string>& flags, const Resources& usual = {});
/// Returns the CPUs and memory that this process may use.
Resources usual_resources();
/// Parses `-j`. The default is one worker for each core.
std::size_t parse_workers(const std::optional<std::string>& flag, std::int64_t least);

/// Parses --has for some other machine than this.
Resources parse_amounts(const std::vector<std::string>& flags);

}  // namespace fairfeed::cli
