// The table of users that `check` and `status` print.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "boinc/database/results.h"

namespace fairfeed::cli {

struct UserRow {
  std::optional<double> share;
  std::vector<std::int64_t> counts;
};

struct UserTable {
  /// Fills `names` for the users in `rows`. Throws boinc::DatabaseError.
  void look_up_names(boinc::Connection& database);

  [[nodiscard]] std::string text() const;
  [[nodiscard]] nlohmann::ordered_json json() const;

  std::vector<std::string> counted;  ///< the column headings for UserRow::counts
  std::map<boinc::Id, UserRow> rows;
  std::map<boinc::Id, std::string> names;
};

/// Prints `value` to standard output.
void print_json(const nlohmann::ordered_json& value);

}  // namespace fairfeed::cli
