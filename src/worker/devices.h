// The environment variables that tell a job which of its worker's devices it may use.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "job/job.h"

namespace fairfeed::worker {

/// Throws std::invalid_argument if this process's environment shows it fewer than `count` such devices.
void check_visible_devices(const std::string& resource, std::size_t count);

/// Returns a job's device variables, each as NAME=VALUE. They include this process's own device settings, so
/// those apply under any account. If this process sees only some devices, `devices` indexes those.
std::vector<std::string> device_variables(const job::Devices& devices);

}  // namespace fairfeed::worker
