// What every Source on a queue does alike: it reads pages of lines, and moves jobs into and out of them.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "feeder/source.h"
#include "store/database.h"

namespace fairfeed::store {

using feeder::PageWanted;

std::vector<std::vector<feeder::Row>> read_pages(Database& database, std::span<const PageWanted> wanted);

// These are posted, within a transaction.

void join_line(Database& database, const feeder::Row& row);
void leave_line(Database& database, feeder::StreamId stream, feeder::Place place);

/// Takes it out of its line. `holder` is empty for a job in the slots.
void store_claim(Database& database, const feeder::Row& row, std::string_view holder, feeder::WallTime now);
void store_attempt(Database& database, const feeder::Report& report, feeder::Verdict verdict,
                   feeder::WallTime now);

}  // namespace fairfeed::store
