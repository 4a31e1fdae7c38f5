// The environment variables that tell a job which of its worker's devices it may use.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "job/job.h"

namespace fairfeed::worker {

/// Throws std::invalid_argument if this process's environment shows it fewer than `count` such devices.
void check_visible_devices(const std::string& resource, std::size_t count);

/// Returns the GPUs that this process's environment limits it to, as indexes or UUIDs, if it does.
std::optional<std::vector<std::string>> visible_gpus();

/// Returns a job's device variables. They include this process's own device settings, so
/// those apply under any account. If this process sees only some devices, `devices` indexes those.
std::map<std::string, std::string> device_variables(const job::Devices& devices);

}  // namespace fairfeed::worker
