// A queue's own past, replayed under its policy and under another.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "queue/engine.h"

namespace fairfeed::queue {

/// The data of the simulator's report, in JSON, for the latest jobs that have run since then. Throws a
/// Refusal if there is none, or if `other` has a place for none.
std::string replay_beside(const Engine& engine, const Rules& other, WallTime since);

/// The most that ran at once, of the runs with these starts and lengths.
std::size_t most_at_once(const std::vector<std::pair<Duration, Duration>>& runs);

}  // namespace fairfeed::queue
