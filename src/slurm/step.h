// Runs the tasks of an srun within the job that called it.
#pragma once

#include "slurm/flags.h"
#include "slurm/launch.h"

namespace fairfeed::slurm {

/// Waits until the job has CPUs and GPUs free for the step, runs its tasks, and returns the highest exit
/// code.
int run_step(const Call& call, const Flags& flags, const Allocation& allocation);

}  // namespace fairfeed::slurm
