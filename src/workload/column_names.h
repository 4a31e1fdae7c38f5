// Knows the names that other people's tables usually give to a job's user and times.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "workload/records.h"
#include "workload/trace.h"

namespace fairfeed::workload {

using Columns = std::map<std::string, Column>;

struct ChosenColumns {
  Columns columns;
  bool has_users = false;
  bool has_ends = false;  ///< The run time is the difference of the columns "end" and "start".
};

/// Adds to the columns that --column names those that have usual names, judging by the table's first record.
/// It adds to `notices` which it took, and what it could not find.
ChosenColumns choose_columns(const Columns& given, const Record& first, std::vector<std::string>& notices);

/// Returns whether `value` is one of the ways in which databases and data frames write a missing value.
bool is_hole(std::string_view value);

/// Returns the columns among `names` that usually mean `ours`, the likeliest first. `ours` is user, arrival,
/// runtime, start, end or timestamp. A name that ends in a unit, as "duration_ms" does, gives its column that
/// unit.
std::vector<Column> usual_columns(std::string_view ours, const std::vector<std::string>& names);

}  // namespace fairfeed::workload
