// What `serve` and `work` share: what this machine has, and its pool of worker processes.
#pragma once

#include <filesystem>

#include "cli/queue/session.h"
#include "cli/queue/stopping.h"
#include "os/signals.h"
#include "worker/pool.h"

namespace fairfeed::cli {

/// The variable by which a server gives its own `work` the URL, which its jobs are not to see.
inline constexpr const char* queue_of_server = "FAIRFEED_QUEUE_OF_SERVER";

/// The members `has`, `takes` and `worker` of a request for jobs. Throws text::InputError.
Json offer_of(const QueueFlags& flags);

worker::PoolOptions pool_for(const QueueFlags& flags, const std::filesystem::path& board, std::int64_t least);

/// relay.cpp. Leases jobs over HTTP or through the database, and passes them to the pool through slots of its
/// own.
int work_on_leases(const QueueFlags& flags, os::Signals& signals);

}  // namespace fairfeed::cli
