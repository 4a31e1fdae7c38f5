// `fairfeed work`, which runs a shared queue's jobs on this machine.
#pragma once

#include "client/link.h"
#include "core/units.h"
#include "os/signals.h"
#include "worker/gpus.h"
#include "worker/process.h"

namespace fairfeed::worker {

struct WorkPlan {
  Queue::Address address;
  /// If true, the worker processes take jobs from the server's slots, which needs the queue's folder and its
  /// owner's account. Otherwise an agent leases the jobs, and passes them on through slots of its own.
  bool uses_servers_slots = false;
  client::Json offer;  ///< The members `has` and `takes` of a request for jobs.
  std::size_t workers = 1;
  ProcessOptions process;  ///< This has all but the folders.
  job::LeaseTerms lease;
  std::optional<std::string> name;
  std::optional<std::filesystem::path> state;  ///< See Home::Wanted::parent.
  std::vector<Card> gpus;                      ///< The cards to pass over while something else uses them.
  std::optional<core::Duration> max_idle;      ///< It exits when it has had no job for this long.
  std::optional<core::Duration>
      max_time;                 ///< It exits within this time, and takes no job that would outlast it.
  bool is_evictable = false;    ///< The first signal gives its jobs back.
  bool is_of_a_server = false;  ///< A server started this worker, so it leaves messages to the server.
};

/// Runs jobs until signals drain or stop it, or it has had its time. It keeps going across restarts of the
/// server, and takes over the jobs that an earlier worker of its name left running.
void work(const WorkPlan& plan, os::Signals& signals);

}  // namespace fairfeed::worker
