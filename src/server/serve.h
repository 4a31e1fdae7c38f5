// `fairfeed serve`: the main loop of a server, on a folder or on PostgreSQL.
#pragma once

#include "os/signals.h"
#include "queue/options.h"
#include "queue/workers.h"
#include "server/http.h"
#include "server/listen.h"
#include "worker/gpus.h"
#include "worker/pool.h"

namespace fairfeed::server {

struct Plan {
  std::string queue;  ///< A folder or a URL.
  queue::Options options;
  std::optional<queue::PolicyFile> policy;
  queue::Offer offer;  ///< The resources of the server's own workers.
  worker::PoolOptions
      workers;  ///< The pool holds worker processes for a folder, or one `fairfeed work` for PostgreSQL.
  std::vector<worker::Card> gpus;  ///< The cards to pass over while something else uses them.
  std::optional<Port> port;
  std::optional<Tls> tls;
  std::optional<std::string> public_url;
  /// This is called once the server is ready, with the name of the policy in force.
  std::function<void(const std::string&)> announce;
};

/// Runs the server. Returns once signals have drained or stopped it, or told it to leave its jobs running.
void serve(Plan plan, os::Signals& signals);

}  // namespace fairfeed::server
