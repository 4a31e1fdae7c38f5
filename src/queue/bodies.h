// The JSON of requests and replies.
#pragma once

#include <nlohmann/json.hpp>

#include "queue/protocol.h"

namespace fairfeed::queue {

using Json = nlohmann::json;

/// Of one over limits::max_body_bytes, by whichever way it comes.
Refusal body_too_large();

/// The body, or with none the query.
Json parse_request(const Request& request);
Reply json_reply(const Json& body);

inline double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }
inline double seconds(WallTime time) { return seconds(time.time_since_epoch()); }

}  // namespace fairfeed::queue
