// Puts the job files that a command names into a queue.
#pragma once

#include "cli/run_options.h"
#include "os/signals.h"
#include "store/database.h"

namespace fairfeed::cli {

/// Stores every job that the queue lacks, and groups the earlier ones as the policy needs; or throws
/// (text::InputError, Interrupted) and stores none.
void load_jobs(store::Database& queue, const RunOptions& options, os::Signals& signals);

}  // namespace fairfeed::cli
