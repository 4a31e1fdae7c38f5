// Sees one command through: its output, its timeout, and the end of its whole process group.
#pragma once

#include "feeder/job.h"
#include "os/signals.h"
#include "slots/seat.h"
#include "worker/output.h"
#include "worker/shell.h"

namespace fairfeed::worker {

struct Outcome {
  feeder::Ending ending = feeder::Ending::exited;
  int code = 0;
  bool told_to_stop = false;
};

/// Returns once nothing of the job's group is left. `signals` watches SIGCHLD, and any other that it watches
/// interrupts the job, as the feeder can. This process must be a subreaper, with no children but those of its
/// jobs.
Outcome run_attempt(const slots::JobView& job, const Setting& setting, slots::Seat& seat, Shell& shell,
                    Sink& output, os::Signals& signals);

}  // namespace fairfeed::worker
