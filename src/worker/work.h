// `fairfeed work`, which runs a shared queue's jobs on this machine.
#pragma once

#include "client/link.h"
#include "core/units.h"
#include "os/signals.h"
#include "worker/process.h"

namespace fairfeed::worker {

struct WorkPlan {
  Queue::Address address;
  /// The worker processes take their jobs from the server's own slots. This needs the queue's folder and its
  /// owner's account. Otherwise an agent leases the jobs, and passes them on through slots of its own.
  bool uses_servers_slots = false;
  client::Json offer;  ///< The members `has`, `takes` and `worker` of a request for jobs.
  std::size_t workers = 1;
  std::optional<std::string> program;  ///< As in ProcessOptions.
  core::Duration lease{};
  bool is_of_a_server = false;  ///< A server started it, and says whatever need be said.
};

/// Returns once it has been drained or stopped by signals. It outlasts restarts of the server.
void work(const WorkPlan& plan, os::Signals& signals);

}  // namespace fairfeed::worker
