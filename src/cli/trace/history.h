// Reads a queue's history for `simulate --from-queue`.
#pragma once

#include <memory>

#include "cli/trace/flags.h"
#include "queue/past.h"

namespace fairfeed::cli {

/// Reads the queue that `flags.from_queue` names, without changing it. The history's first policy is the one
/// in force. The others are `policies` with the flags applied, or if there are none, the one in force
/// likewise. Throws text::InputError.
std::unique_ptr<queue::Past> read_past(const SimulateFlags& flags, std::vector<policy::Spec> policies);

}  // namespace fairfeed::cli
