// The flags with which a server listens on a TCP port.
#pragma once

#include <optional>
#include <string>

#include "server/http.h"
#include "server/listen.h"

namespace fairfeed::cli {

// These throw text::InputError.

/// Binds the port of --listen. Beyond loopback it must be `is_safe`: have TLS, or have been allowed to lack
/// it.
server::Port listen_at(const std::string& address, bool is_safe);

std::optional<server::Tls> tls_from(const std::optional<std::string>& certificate,
                                    const std::optional<std::string>& key);

}  // namespace fairfeed::cli
