// The ids of a queue's jobs. None is given out twice, even after its job is deleted.
#pragma once

#include <algorithm>

#include "store/settings.h"

namespace fairfeed::store {

/// Returns the highest id that has been given out.
inline std::int64_t last_job_id(Database& database) {
  const auto number = [&](const char* sql) { return database(sql).with().number().value_or(0); };
  return std::max({number("SELECT max(id) FROM job"),
                   number("SELECT CAST(value AS BIGINT) FROM setting WHERE name = 'last_job'"),
                   database.driver().last_reserved_job_id(database)});
}

/// Records the highest id used so far. Call this before deleting jobs, and after copying a queue.
inline void note_last_job(Database& database, std::int64_t id) {
  write_setting(database, "last_job", std::to_string(id));
}

}  // namespace fairfeed::store
