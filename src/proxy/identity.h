// Finds out who is asking, and whether their request has to queue.
#pragma once

#include "proxy/exchange.h"
#include "proxy/settings.h"

namespace fairfeed::proxy {

bool is_bypassed(std::string_view path, const Settings& settings);

/// Sets the exchange's user. Throws a Refusal if it needs a key or a header that it lacks.
void identify(Exchange& exchange, const Settings& settings, const Rules& rules);

}  // namespace fairfeed::proxy
