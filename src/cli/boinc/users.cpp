#include "cli/boinc/users.h"

#include <unistd.h>

#include "os/descriptor.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/table.h"

namespace fairfeed::cli {

void UserTable::look_up_names(boinc::Connection& database) {
  std::vector<boinc::Id> ids;
  ids.reserve(rows.size());
  for (const auto& [user, row] : rows) ids.push_back(user);
  names = boinc::user_names(database, ids);
}

std::string UserTable::text() const {
  std::vector<std::vector<std::string>> cells{{"user", "name", "share"}};
  cells[0].insert(cells[0].end(), counted.begin(), counted.end());
  for (const auto& [user, row] : rows) {
    const std::string name = names.contains(user) ? text::clipped(names.at(user), 30) : "";
    cells.push_back({std::to_string(user), user == 0 ? "(no batch)" : name,
                     row.share ? fmt::format("{}", *row.share) : "-"});
    for (const std::int64_t count : row.counts) cells.back().push_back(text::format_count(count));
  }
  std::string lines;
  for (const std::string& line : text::align(cells, 2)) lines += line + "\n";
  return lines;
}

nlohmann::ordered_json UserTable::json() const {
  auto users = nlohmann::ordered_json::array();
  for (const auto& [user, row] : rows) {
    nlohmann::ordered_json& one = users.emplace_back();
    one = {{"user", user}, {"name", nullptr}, {"share", nullptr}};
    if (names.contains(user)) one["name"] = names.at(user);
    if (row.share) one["share"] = *row.share;
    for (std::size_t index = 0; index < counted.size(); ++index) one[counted[index]] = row.counts.at(index);
  }
  return users;
}

void print_json(const nlohmann::ordered_json& value) {
  os::write_all(STDOUT_FILENO, value.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

}  // namespace fairfeed::cli
