#include "worker/devices.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string_view>

namespace fairfeed::worker {
namespace {

constexpr const char* cuda_devices = "CUDA_VISIBLE_DEVICES";
constexpr const char* hip_devices = "HIP_VISIBLE_DEVICES";    // AMD's runtime prefers it to CUDA's
constexpr const char* rocr_devices = "ROCR_VISIBLE_DEVICES";  // the other two index into this one's list

bool is_about_devices(std::string_view name) {
  constexpr std::array<std::string_view, 4> others{"CUDA_DEVICE_ORDER", "GPU_DEVICE_ORDINAL",
                                                   "ZE_AFFINITY_MASK", "ONEAPI_DEVICE_SELECTOR"};
  return name.ends_with("_VISIBLE_DEVICES") || name.starts_with("FAIRFEED_DEVICES_") ||
         std::ranges::count(others, name) > 0;
}

// Returns the distinct devices that an environment variable lists, or nothing if it is not set. As in CUDA, a
// negative index ends the list.
std::optional<std::vector<std::string>> listed_in(const std::string& variable) {
  const char* value = std::getenv(variable.c_str());  // NOLINT(concurrency-mt-unsafe): one thread
  if (value == nullptr) return std::nullopt;
  std::string spaced = value;
  std::ranges::replace(spaced, ',', ' ');
  std::istringstream items{spaced};
  std::vector<std::string> devices;
  for (std::string item; items >> item && !item.starts_with('-') && item != "NoDevFiles";) {
    if (std::ranges::count(devices, item) == 0) devices.push_back(item);
  }
  return devices;
}

std::vector<std::string> variables_for(const std::string& resource) {
  if (resource == "gpus" && listed_in(hip_devices)) return {hip_devices, cuda_devices};
  if (resource == "gpus") return {cuda_devices};
  std::string name = "FAIRFEED_DEVICES_";
  for (const unsigned char letter : std::vector<unsigned char>{resource.begin(), resource.end()})
    name += std::isalnum(letter) != 0 ? static_cast<char>(std::toupper(letter)) : '_';
  return {name};
}

}  // namespace

void check_visible_devices(const std::string& resource, std::size_t count) {
  std::vector<std::string> variables = variables_for(resource);
  if (resource == "gpus") variables.emplace_back(rocr_devices);
  for (const std::string& variable : variables) {
    const std::optional<std::vector<std::string>> own = listed_in(variable);
    if (!own || own->size() >= count) continue;
    throw std::invalid_argument(variable + " lets this worker use " + std::to_string(own->size()) +
                                " of them; give no more than that, or change the variable");
  }
}

std::optional<std::vector<std::string>> visible_gpus() { return listed_in(cuda_devices); }

std::map<std::string, std::string> device_variables(const job::Devices& devices) {
  std::map<std::string, std::string> values;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view whole = *variable;
    const std::size_t equals = whole.find('=');
    if (is_about_devices(whole.substr(0, equals)))
      values.emplace(whole.substr(0, equals), whole.substr(equals + 1));
  }
  for (const auto& [resource, indexes] : devices) {
    std::optional<std::vector<std::string>> own;
    for (const std::string& variable : variables_for(resource)) {
      if (auto listed = listed_in(variable)) own = std::move(listed);
      std::string& value = values[variable] = "";
      for (const int index : indexes)
        value += (value.empty() ? "" : ",") +
                 (own ? own->at(static_cast<std::size_t>(index)) : std::to_string(index));
    }
  }
  return values;
}

}  // namespace fairfeed::worker
