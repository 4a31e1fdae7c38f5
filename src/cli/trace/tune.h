// `fairfeed tune`
#pragma once

#include "cli/trace/flags.h"

namespace fairfeed::cli {

/// Runs the command. Throws text::InputError for bad input, or Interrupted after Ctrl-C.
void tune(const TuneFlags& flags);

}  // namespace fairfeed::cli
