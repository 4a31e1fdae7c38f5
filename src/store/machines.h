// The table `machine`, which says when each worker took jobs and what it had, so that history can be
// replayed.
#pragma once

#include <optional>
#include <vector>

#include "store/record.h"
#include "store/transaction.h"

namespace fairfeed::store {

/// One period in which a worker took jobs, and did not change.
struct MachineRecord {
  std::int64_t worker = 0;  ///< The same in each of a worker's periods.
  Resources has;
  std::size_t slots = 0;
  WallTime from;
  std::optional<WallTime> until;  ///< It is absent while the period lasts.
};

/// Ends the periods that an earlier server left open, at the last event that it recorded. Returns the last
/// id.
std::int64_t close_old_machines(Transaction& transaction);
void open_machine(Transaction& transaction, std::int64_t id, const MachineRecord& machine);
void close_machine(Transaction& transaction, std::int64_t id, WallTime until);

/// Deletes a slice of the periods that ended before that time. Returns whether there were any.
bool delete_old_machines(Transaction& transaction, WallTime before);

/// Returns the periods that had not ended by `since`, oldest first.
std::vector<MachineRecord> read_machines(Database& database, WallTime since);

}  // namespace fairfeed::store
