// Works out how many more pilots a queue's backlog needs.
#pragma once

#include "queue/service.h"

namespace fairfeed::queue {

/// Returns how many of the pool's pilots it would take to start every queued job that fits one, and that the
/// policy would let start. It is never more than the pool's `most`.
std::int64_t demand_for(const Service& service, const Pool& pool);

}  // namespace fairfeed::queue
