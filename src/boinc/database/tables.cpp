#include "boinc/database/tables.h"

#include <algorithm>
#include <utility>

namespace fairfeed::boinc {
namespace {

void choose_versions(Tables& tables, const Rows::Row& app, const std::vector<std::size_t>& rows) {
  std::map<std::string_view, std::int64_t> latest;
  for (const std::size_t row : rows)
    latest[tables.all_versions[row]["plan_class"]] = tables.all_versions[row].whole("version_num");

  const std::int64_t oldest_wanted = app.whole("min_version");
  for (const std::size_t row : rows) {
    const std::int64_t number = tables.all_versions[row].whole("version_num");
    const bool superseded = number < latest.at(tables.all_versions[row]["plan_class"]);
    if (oldest_wanted != 0 ? number >= oldest_wanted : !superseded)
      tables.versions.push_back({row, superseded});
  }
}

}  // namespace

Tables Tables::read(Connection& database) {
  Tables tables{
      database.query("select * from platform where deprecated = 0 order by id"),
      database.query("select * from app where deprecated = 0 order by id"),
      database.query("select * from app_version where deprecated = 0 order by version_num, plan_class, id"),
      database.query("select * from assignment where multi <> 0 order by id")};

  std::map<std::pair<Id, Id>, std::vector<std::size_t>> groups;
  for (std::size_t row = 0; row < tables.all_versions.size(); ++row) {
    groups[{tables.all_versions[row].whole("platformid"), tables.all_versions[row].whole("appid")}].push_back(
        row);
  }
  for (const Rows::Row& platform : tables.platforms.all()) {
    for (const Rows::Row& app : tables.apps.all())
      choose_versions(tables, app, groups[{platform.whole("id"), app.whole("id")}]);
  }
  return tables;
}

Apps Tables::app_list() const {
  Apps list;
  for (const Rows::Row& app : apps.all())
    list[app.whole("id")] = {std::string{app["name"]}, app.real("weight"), app.whole("n_size_classes") > 1};
  return list;
}

HostSpeeds HostSpeeds::read(Connection& database) {
  HostSpeeds speeds;
  if (database.query("select id from host limit 10").size() < 10) return speeds;
  const Rows active =
      database.query("select count(*), avg(p_fpops), stddev(p_fpops) from host where expavg_credit > 10");
  const std::int64_t count = active[0].whole(0U);
  if (count == 0) return speeds;

  speeds.mean = active[0].real(1U);
  speeds.deviation = active[0].real(2U);
  for (const auto& [percent, speed] : {std::pair{50, &speeds.median}, std::pair{95, &speeds.high}}) {
    const Rows at = database.query(
        fmt::format("select p_fpops from host where expavg_credit > 10 order by p_fpops limit {}, 1",
                    count * percent / 100));
    if (at.size() > 0) *speed = at[0].real(0U);
  }
  return speeds;
}

std::size_t processor_type(std::string_view plan_class) {
  constexpr std::array<std::pair<std::string_view, std::size_t>, 7> makers{
      {{"cuda", 1},
       {"nvidia", 1},
       {"ati", 2},
       {"amd", 2},
       {"intel_gpu", 3},
       {"apple_gpu", 4},
       {"miner_asic", 4}}};  // 4 is miner_asic in BOINC 1.4, and apple_gpu in later releases
  for (const auto& [word, type] : makers) {
    if (plan_class.find(word) != std::string_view::npos) return type;
  }
  return 0;
}

}  // namespace fairfeed::boinc
