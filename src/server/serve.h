// `fairfeed serve`: the main loop of a server, on a folder or on PostgreSQL.
#pragma once

#include "os/signals.h"
#include "queue/options.h"
#include "queue/workers.h"
#include "server/http.h"
#include "server/listen.h"
#include "worker/pool.h"

namespace fairfeed::server {

struct Plan {
  std::string queue;  ///< A folder or a URL.
  queue::Options options;
  std::optional<queue::PolicyFile> policy;
  queue::Offer offer;  ///< What its own workers have.
  worker::PoolOptions
      workers;  ///< For a folder these are worker processes, and for PostgreSQL one `fairfeed work`.
  std::optional<Port> port;
  std::optional<Tls> tls;
  std::optional<std::string> public_url;
  /// This is called once it is ready, with the name of the policy in force.
  std::function<void(const std::string&)> announce;
};

/// Returns once it has been drained or stopped by signals.
void serve(Plan plan, os::Signals& signals);

}  // namespace fairfeed::server
