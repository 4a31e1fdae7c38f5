// Finds the queue to use when the user does not name one.
#pragma once

#include <filesystem>

#include "fairfeed/queue.h"

namespace fairfeed::client {

/// Returns the folder in which this account's programs keep their state, such as ~/.local/state.
std::filesystem::path state_folder();

inline std::filesystem::path socket_in(const std::filesystem::path& queue) { return queue / "api.sock"; }

/// Returns this account's default queue: /var/lib/fairfeed for root, and otherwise the folder `fairfeed` in
/// $XDG_STATE_HOME or ~/.local/state.
std::filesystem::path own_queue();

/// Returns the address with its blanks filled in from the environment and the defaults. An account with no
/// queue of its own gets root's, if that has a server's socket.
Queue::Address resolved(Queue::Address address);

}  // namespace fairfeed::client
