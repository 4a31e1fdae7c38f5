// A queue's own past, replayed under its policy and under another.
#pragma once

#include <string>

#include "queue/service.h"

namespace fairfeed::queue {

/// The data of the simulator's report, in JSON, for the latest jobs that have run since then. Throws a
/// Refusal if there is none, or if `other` has a place for none.
std::string replay_beside(const Service& service, const Rules& other, WallTime since);

}  // namespace fairfeed::queue
