// The headers that go to an upstream, and those that come back from it.
#pragma once

#include <string>
#include <vector>

#include "proxy/exchange.h"
#include "proxy/settings.h"

namespace fairfeed::proxy {

/// Returns the API key that the client sent, or an empty string.
std::string_view key_in(const Request& request);

/// Returns the request's headers for an upstream, in the form that libcurl takes.
std::vector<std::string> headers_to_forward(const Exchange& exchange, const Settings& settings,
                                            bool checks_keys);

/// Returns whether the reply's headers fit in the connection's memory, beside the request's.
bool has_room_for_headers(const Exchange& exchange, const Settings& settings);

/// Removes the upstream's headers that are not for the client, and sets the reply's length from them.
void prepare_for_client(Reply& reply, const Settings& settings);

}  // namespace fairfeed::proxy
