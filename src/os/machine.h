// How much of this machine the process may use. Under taskset, in a container or in a systemd slice, that is
// not all of it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fairfeed::os {

/// A quota of a fraction of a core is rounded up.
std::size_t usable_cores();

/// In bytes.
std::int64_t usable_memory();

}  // namespace fairfeed::os
