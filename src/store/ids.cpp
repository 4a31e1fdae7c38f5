#include "store/ids.h"

#include <algorithm>

#include <fmt/core.h>

namespace fairfeed::store {

std::vector<feeder::JobId> take_job_ids(Database& database, std::size_t count) {
  std::vector<feeder::JobId> ids;
  if (count == 0) return ids;
  if (database.brand() == Brand::postgres) {
    database("SELECT nextval('job_id') FROM generate_series(1, ?)")
        .with(count)
        .each([&](const Statement& row) { ids.push_back(row.as<feeder::JobId>(0)); });
  } else {
    for (std::int64_t id = last_job_id(database); ids.size() < count;) ids.push_back(feeder::JobId{++id});
  }
  return ids;
}

std::int64_t last_job_id(Database& database) {
  const auto number = [&](const char* sql) { return database(sql).with().number().value_or(0); };
  return std::max(
      {number("SELECT max(id) FROM job"),
       number("SELECT CAST(value AS BIGINT) FROM setting WHERE name = 'last_job'"),
       database.brand() == Brand::postgres ? number("SELECT last_value FROM job_id WHERE is_called") : 0});
}

void note_last_job(Database& database, std::int64_t id) {
  database(
      "INSERT INTO setting VALUES ('last_job', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value")
      .run(std::to_string(id));
}

// SQLite goes by the rows themselves.
void pass_stored_ids(Database& database) {
  if (database.brand() == Brand::sqlite) return;
  database("SELECT setval('job_id', ?1) FROM job_id WHERE ?1 > last_value - CAST(NOT is_called AS INTEGER)")
      .with(last_job_id(database))
      .number();
  for (const char* table : {"file", "news", "upload", "token"})
    database.integer(
        fmt::format("SELECT setval(pg_get_serial_sequence('{0}', 'id'), max(id)) FROM {0}", table));
}

}  // namespace fairfeed::store
