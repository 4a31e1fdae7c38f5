// Sees one command through: its output, its timeout, and the end of all its processes.
#pragma once

#include "job/job.h"
#include "os/signals.h"
#include "slots/connection.h"
#include "worker/output.h"
#include "worker/shell.h"

namespace fairfeed::worker {

struct Exit {
  job::Ending ending = job::Ending::exited;
  int code = 0;
  bool ends_worker = false;  ///< the worker is to take no more jobs
};

/// The signals that `run_attempt` heeds. SIGTERM and SIGINT interrupt the job, as the feeder can.
os::Signals watch_worker_signals();

/// Returns once the job's shell and all its descendants have ended. Call `fork_under_guard` first, and start
/// no other child.
Exit run_attempt(const slots::JobView& job, const Setting& setting, slots::Connection& feeder,
                 const Shell& shell, Sink& output, os::Signals& signals);

}  // namespace fairfeed::worker
