#include "store/watch.h"

#include <nlohmann/json.hpp>

#include "store/settings.h"

namespace fairfeed::store {

core::Duration Watch::known_runtime(const Claim& claim) const {
  const auto found = unheard.find({claim.job, claim.tries.attempts});
  if (found != unheard.end()) return found->second;
  return std::max(until - claim.since.value_or(until), core::Duration{});
}

Watch read_watch(Database& database) {
  const std::optional<std::string> text = read_setting(database, "watch");
  if (!text) return {};
  const auto json = nlohmann::json::parse(*text);
  Watch watch{.until = job::WallTime{core::Duration{json.at("until_us").get<std::int64_t>()}}};
  for (const nlohmann::json& lease : json.at("unheard")) {
    watch.unheard[{job::JobId{lease.at(0).get<std::int64_t>()}, lease.at(1).get<int>()}] =
        core::Duration{lease.at(2).get<std::int64_t>()};
  }
  return watch;
}

void write_watch(Database& database, const Watch& watch) {
  auto unheard = nlohmann::json::array();
  for (const auto& [attempt, runtime] : watch.unheard)
    unheard.push_back({static_cast<std::int64_t>(attempt.first), attempt.second, runtime.count()});
  const nlohmann::json json{{"until_us", watch.until.time_since_epoch().count()}, {"unheard", unheard}};
  write_setting(database, "watch", json.dump());
}

}  // namespace fairfeed::store
