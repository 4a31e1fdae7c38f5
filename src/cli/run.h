// `fairfeed run`
#pragma once

#include <string>

#include "cli/run_options.h"

namespace fairfeed::cli {

/// Returns the exit code, or throws text::InputError or Interrupted. `program` is how fairfeed was called.
int run_jobs(const std::string& program, const RunOptions& options);

}  // namespace fairfeed::cli
