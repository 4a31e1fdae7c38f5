// The flags that say which queue a command is for.
#pragma once

#include "cli/machine.h"
#include "cli/queue/commands.h"
#include "cli/queue/print.h"
#include "core/limits.h"
#include "server/session.h"
#include "text/display.h"

namespace fairfeed::cli {

/// Returns the queue's address, with the token of --token-file.
Queue::Address address_of(const QueueFlags& flags);
/// Returns the queue that --queue or $FAIRFEED_QUEUE names, or else this account's own. Unlike `address_of`,
/// it never falls back to the system-wide queue.
std::string queue_named(const QueueFlags& flags);

/// Returns the value of --name, once it is checked as the name of a machine.
std::optional<std::string> machine_name(const QueueFlags& flags);

struct Session final : server::Session {
  explicit Session(const QueueFlags& flags, IfAbsent if_absent = IfAbsent::refuse)
      : server::Session(address_of(flags), if_absent) {}
};

/// Returns those of --user, --batch, --handler and --label that were given, by their names in the API.
client::Query filter_of(const QueueFlags& flags);

}  // namespace fairfeed::cli
