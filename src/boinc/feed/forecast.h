// Predicts who would get the next jobs, by running the real feeder without a segment or any database write.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "boinc/feed/feed.h"

namespace fairfeed::boinc {

struct UserForecast {
  std::optional<double> share;
  std::int64_t unsent = 0;
  std::int64_t skipped = 0;  ///< unsent jobs that are cancelled, not selected, or of an unknown app
  std::int64_t next = 0;
  double flops = 0;  ///< the estimated operations of all the unsent jobs
};

/// Divides the next `count` jobs among the users, assuming that hosts take every job. Throws DatabaseError.
std::map<Id, UserForecast> forecast(Connection& database, Results& results, const Settings& settings,
                                    const Apps& apps, const std::set<Id>& paused, std::int64_t count,
                                    Log& log);

}  // namespace fairfeed::boinc
