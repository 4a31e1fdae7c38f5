// `fairfeed tune`
#pragma once

#include "cli/trace/flags.h"

namespace fairfeed::cli {

/// Throws text::InputError, or Interrupted.
void tune(const TuneFlags& flags);

}  // namespace fairfeed::cli
