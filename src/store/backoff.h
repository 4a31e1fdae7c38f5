// How long a job waits before its next attempt.
#pragma once

#include "store/record.h"

namespace fairfeed::store {

/// Returns the pause after an attempt whose job will run again. `usual` is the server's first pause.
core::Duration pause_after(const feeder::Result& result, const job::Backoff& own, core::Duration usual);

}  // namespace fairfeed::store
