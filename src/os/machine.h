// How much of this machine the process may use. Under taskset, in a container or in a systemd slice, that is
// not all of it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fairfeed::os {

/// Returns the number of usable cores. A fractional CPU quota is rounded up.
std::size_t usable_cores();

/// Returns the usable memory in bytes.
std::int64_t usable_memory();

}  // namespace fairfeed::os
