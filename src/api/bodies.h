// Parses and writes the JSON bodies of requests and replies.
#pragma once

#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "api/protocol.h"

namespace fairfeed::api {

using Json = nlohmann::json;

/// Returns the Refusal for a body over limits::max_body_bytes, which is the same for every transport.
Refusal body_too_large();

/// Parses the request's body, or its query if it has no body. Throws a Refusal if that is malformed.
Json parse_request(const Request& request);
Reply json_reply(const Json& body);

/// Parses a large body lazily. `top` has the outer object, and the items of its lists are parsed one at a
/// time by `take`, so that the work can be spread over several turns.
class Outline {
 public:
  /// Parses the outer object. Both this and `take` throw a Refusal if what they read is not JSON.
  explicit Outline(const Request& request);

  /// Returns the full value of `item`, which is an element of one of the lists in `top`.
  Json take(const Request& request, Json& item) const;

  Json top;

 private:
  std::vector<std::pair<std::size_t, std::size_t>> items_;  // each item's offset in the body, and its size
};

}  // namespace fairfeed::api
