// The reply to a poll. It can hold a thousand jobs, so it is read straight into them.
#pragma once

#include <string>
#include <vector>

#include "fairfeed/queue.h"

namespace fairfeed::client {

/// Passes over members that it does not know. Throws QueueError if it is not JSON.
std::vector<Queue::Lease> leases_in(const std::string& reply);

}  // namespace fairfeed::client
