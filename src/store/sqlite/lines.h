// What every Source on a queue does alike: pages of a stream's line, and saved usage.
#pragma once

#include <string>
#include <vector>

#include "feeder/source.h"
#include "store/sqlite/database.h"

namespace fairfeed::store {

std::vector<feeder::Row> read_page(Database& database, feeder::StreamId stream, feeder::Place from,
                                   std::size_t limit);

/// `basis` names what the policy charges. Usage that was saved on another is not comparable.
std::vector<core::Standing> read_standings(Database& database, const std::string& basis);
void save_standing(Database& database, const std::string& basis, const core::Standing& standing);

}  // namespace fairfeed::store
