// Where a queue is, when its user does not say.
#pragma once

#include <filesystem>

#include "fairfeed/queue.h"

namespace fairfeed::client {

inline std::filesystem::path socket_in(const std::filesystem::path& queue) { return queue / "api.sock"; }

/// This account's own: /var/lib/fairfeed for root, and otherwise fairfeed in $XDG_STATE_HOME or
/// ~/.local/state.
std::filesystem::path own_queue();

/// With the environment's values and the default. A client with no queue of its own gets root's, if that is
/// served.
Queue::Address resolved(Queue::Address address);

}  // namespace fairfeed::client
