// `fairfeed proxy`: lets some requests through to the upstreams at once, and queues the rest by a policy.
#pragma once

#include <functional>
#include <optional>

#include "os/signals.h"
#include "proxy/settings.h"
#include "server/http.h"
#include "server/listen.h"

namespace fairfeed::proxy {

/// Serves until SIGINT or SIGTERM, and then until the requests that have a slot are done or a second such
/// signal comes. SIGHUP reloads the rules. It calls `announce` once it is listening.
void serve(Settings settings, server::Port port, const std::optional<server::Tls>& tls, os::Signals& signals,
           const std::function<void()>& announce);

}  // namespace fairfeed::proxy
