// The table `spending`, which keeps across a restart what has been spent of each budget.
#pragma once

#include "core/budgets.h"
#include "store/transaction.h"

namespace fairfeed::store {

// The table has times by the wall clock, which is `wall_clock_ahead` of the clock of the marks.

std::vector<core::Spent> read_spending(Transaction& transaction, core::Duration wall_clock_ahead);
void write_spending(Transaction& transaction, std::span<const core::Spent> all,
                    core::Duration wall_clock_ahead);

}  // namespace fairfeed::store
