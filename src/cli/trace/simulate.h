// `fairfeed simulate`
#pragma once

#include "cli/trace/flags.h"

namespace fairfeed::cli {

/// Throws text::InputError, or Interrupted.
void simulate(SimulateFlags flags);

}  // namespace fairfeed::cli
