// Values that are stored as one text or blob.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/usage.h"

namespace fairfeed::store {

std::string encode_keys(const std::vector<std::string>& keys);
std::vector<std::string> decode_keys(std::string_view json);
std::string encode_usage(core::Usage usage);
core::Usage decode_usage(std::string_view bytes);

}  // namespace fairfeed::store
