// Runs one attempt of a job: it collects the output, enforces the job's limits, and ends all its processes.
#pragma once

#include "job/spool.h"
#include "os/signals.h"
#include "slots/connection.h"
#include "worker/output.h"
#include "worker/shell.h"
#include "worker/watch.h"

namespace fairfeed::worker {

struct Exit {
  job::Ending ending = job::Ending::exited;
  int code = 0;
  bool ends_worker = false;  ///< the worker process must take no more jobs
  std::int64_t peak_memory = 0;
};

/// What an attempt is held to.
struct Bounds {
  core::Duration timeout{};
  core::Duration grace = limits::kill_grace;
  int requeue_on = 0;
  Allowance watched;  ///< what is enforced by watching its processes
};

/// The parts of a worker process that an attempt uses.
struct Surroundings {
  slots::Connection& feeder;
  const Shell& shell;
  Sink& output;
  os::Signals& signals;
  job::Supervision* supervision;  ///< if this is set, the attempt has a record, and outlives its feeder
};

/// Starts watching the signals that `run_attempt` handles. SIGTERM and SIGINT interrupt the job.
os::Signals watch_worker_signals();

/// Runs the job, and returns once its shell and all the shell's descendants have ended. Call
/// `fork_under_guard` first, and start no other child process.
Exit run_attempt(const Setting& setting, const Bounds& bounds, const Surroundings& surroundings);

}  // namespace fairfeed::worker
