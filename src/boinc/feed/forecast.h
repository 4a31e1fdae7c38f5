// Who would get the next jobs, worked out by the feeder itself with no segment and no write.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "boinc/feed/feed.h"

namespace fairfeed::boinc {

struct UserForecast {
  std::optional<double> share;
  std::int64_t unsent = 0;
  std::int64_t skipped = 0;  ///< of those: cancelled, not selected, or of an unknown app
  std::int64_t next = 0;
};

/// Of the next `count` jobs, if hosts took whatever they were offered. Throws DatabaseError.
std::map<Id, UserForecast> forecast(Connection& database, Results& results, const Settings& settings,
                                    const Apps& apps, std::int64_t count, Log& log);

}  // namespace fairfeed::boinc
