// `fairfeed run --dry-run`: the real feeder on a copy of the queue, with a printer for an outlet.
#pragma once

#include "cli/run_options.h"
#include "os/signals.h"

namespace fairfeed::cli {

void dry_run(const RunOptions& options, os::Signals& signals);

}  // namespace fairfeed::cli
