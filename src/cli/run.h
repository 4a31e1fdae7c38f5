// `fairfeed run`
#pragma once

#include <string>

#include "cli/run_options.h"

namespace fairfeed::cli {

/// Runs the jobs and returns the exit code. Throws text::InputError or Interrupted. `program` is argv[0].
int run_jobs(const std::string& program, const RunOptions& options);

}  // namespace fairfeed::cli
