// Copying a queue's tables between databases of either kind.
#pragma once

#include <cstdint>
#include <functional>

#include "store/database.h"

namespace fairfeed::store {

/// A callback that a long task calls often. It can abort the task by throwing.
using Pulse = std::function<void()>;

enum class WithLogs : std::uint8_t { no, yes };

/// Replaces the rows of `to` with a consistent snapshot of `from`, within the open transaction of `to`. Both
/// must have the latest schema. `from` may be in use.
void copy_tables(
    Database& from, Database& to, WithLogs logs, const Pulse& pulse = [] {});

}  // namespace fairfeed::store
