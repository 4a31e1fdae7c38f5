// The environment variables that tell a job which of its worker's devices it may use.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "job/job.h"

namespace fairfeed::worker {

/// Throws std::invalid_argument if this process's own variables show it fewer than `count` of the resource.
void check_visible_devices(const std::string& resource, std::size_t count);

/// Each is NAME=VALUE. They include this process's own settings for devices, which bind a job under any
/// account. A worker that was itself given only some devices hands out those.
std::vector<std::string> device_variables(const job::Devices& devices);

}  // namespace fairfeed::worker
