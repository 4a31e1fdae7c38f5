// Replays a queue's history under its current policy and under another, to compare the two.
#pragma once

#include <string>

#include "queue/service.h"

namespace fairfeed::queue {

/// Replays the latest jobs that ran or waited after `since`, and returns the JSON data of the simulator's
/// report. Throws a Refusal if no job ran, or if none can be placed under both policies.
std::string replay_beside(Service& service, const Rules& other, WallTime since);

}  // namespace fairfeed::queue
