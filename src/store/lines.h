// What every Source on a queue does alike: it reads pages of lines, and moves jobs into and out of them.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "feeder/source.h"
#include "store/database.h"

namespace fairfeed::store {

using feeder::PageWanted;

/// From the columns rank, job, sort, cost, estimate_us, attempts, failures and losses.
feeder::Row row_in(feeder::StreamId stream, const Statement& row);

std::vector<std::vector<feeder::Row>> read_pages(Database& database, std::span<const PageWanted> wanted);

// These are posted, within a transaction.

void join_line(Database& database, const feeder::Row& row);
void leave_line(Database& database, feeder::StreamId stream, feeder::Place place);

struct Attempt {
  feeder::Report report;
  feeder::Verdict verdict{};
  feeder::WallTime ended;
};
void store_attempts(Database& database, std::span<const Attempt> attempts);

}  // namespace fairfeed::store
