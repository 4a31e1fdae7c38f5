// The journal entries that stand for the starts and ends of attempts, and what they do to the tables.
#pragma once

#include "feeder/job.h"
#include "store/database.h"
#include "store/mode.h"

namespace fairfeed::store {

void pack_start(std::string& entries, const feeder::Row& row);
void pack_end(std::string& entries, const job::Outcome& outcome, job::Verdict verdict, job::WallTime now);

/// Takes each started job out of `waiting`, and gives each ended attempt its row, in the order of the tables'
/// keys. A run's entries also keep the table `claim`, whereas a shared queue has Claims for that.
void apply_entries(Database& database, std::string_view entries, Mode mode);

/// Inserts a row into the table `attempt`, with Statement::post.
void store_attempt(Database& database, const job::Outcome& outcome, job::Verdict verdict,
                   job::WallTime ended);

}  // namespace fairfeed::store
