// Copying a queue's tables between databases of either kind.
#pragma once

#include <cstdint>
#include <functional>

#include "store/database.h"

namespace fairfeed::store {

/// Called often during a long task, which it can end by throwing.
using Pulse = std::function<void()>;

enum class WithLogs : std::uint8_t { no, yes };

/// Replaces the rows of `to`, within its transaction, by those of `from` at one instant. Both have the latest
/// schema, and `from` may be in use.
void copy_tables(
    Database& from, Database& to, WithLogs logs, const Pulse& pulse = [] {});

}  // namespace fairfeed::store
