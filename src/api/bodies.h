// The JSON of requests and replies.
#pragma once

#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "api/protocol.h"

namespace fairfeed::api {

using Json = nlohmann::json;

/// Of one over limits::max_body_bytes, by whichever way it comes.
Refusal body_too_large();

/// The body, or with none the query.
Json parse_request(const Request& request);
Reply json_reply(const Json& body);

/// A body whose lists may be too long to parse in one turn, so their items are parsed one by one.
class Outline {
 public:
  /// Each call throws a Refusal if what it reads is not JSON.
  explicit Outline(const Request& request);

  /// The value of an item of one of the lists in `top`.
  Json take(const Request& request, Json& item) const;

  Json top;

 private:
  std::vector<std::pair<std::size_t, std::size_t>> items_;  // where each starts in the body, and its size
};

}  // namespace fairfeed::api
