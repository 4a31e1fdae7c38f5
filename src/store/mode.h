// The two kinds of queue.
#pragma once

#include <cstdint>

namespace fairfeed::store {

/// A queue is either shared by many users through a server, or belongs to one `fairfeed run`.
enum class Mode : std::uint8_t { shared, run };

}  // namespace fairfeed::store
