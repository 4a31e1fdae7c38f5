// PostgreSQL's forms of a statement that is written for both brands.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace fairfeed::store::postgres {

/// With $N for its parameters, and with quotes around `user`, which PostgreSQL would take for the role.
std::string for_one_row(std::string_view sql);

/// Does what the statement does for each of many rows of parameters. Each parameter is an array, and those of
/// a SELECT are followed by one of indexes, which is also its last column.
///
/// A queue's tables swell and empty faster than their statistics follow, so the forms leave the planner no
/// choice: each row is looked up by itself, through an index.
std::string for_many_rows(std::string_view sql);

/// The tables that it reads or writes.
std::set<std::string> tables_in(std::string_view sql);

}  // namespace fairfeed::store::postgres
