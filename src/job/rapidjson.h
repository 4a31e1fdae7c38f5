// RapidJSON, as the codecs use it.
#pragma once

#include <stdexcept>

// RapidJSON asserts when a value has the wrong type. This makes it throw instead.
#define RAPIDJSON_ASSERT(holds) ((holds) ? void() : throw std::invalid_argument("unexpected JSON"))
#define RAPIDJSON_NAMESPACE fairfeed_rapidjson
#include <rapidjson/document.h>

namespace fairfeed::job {
namespace rapidjson = fairfeed_rapidjson;
}
