// `fairfeed simulate`
#pragma once

#include "cli/trace/flags.h"

namespace fairfeed::cli {

/// Runs the command. Throws text::InputError for bad input, or Interrupted after Ctrl-C.
void simulate(const SimulateFlags& flags);

}  // namespace fairfeed::cli
