// Runs one attempt of a job: it collects the output, enforces the timeout, and ends all the job's processes.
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
  bool ends_worker = false;  ///< the worker process must take no more jobs
};

/// Starts watching the signals that `run_attempt` handles. SIGTERM and SIGINT interrupt the job.
os::Signals watch_worker_signals();

/// Runs the job, and returns once its shell and all the shell's descendants have ended. Call
/// `fork_under_guard` first, and start no other child process.
Exit run_attempt(const slots::JobView& job, const Setting& setting, slots::Connection& feeder,
                 const Shell& shell, Sink& output, os::Signals& signals);

}  // namespace fairfeed::worker
