// A job as a request describes it.
#pragma once

#include "queue/fields.h"
#include "store/shared/record.h"

namespace fairfeed::queue {

/// Reads one item of a submit's list of jobs. Throws a Refusal.
store::JobSpec spec_from(const Json& object, const Caller& caller);

}  // namespace fairfeed::queue
