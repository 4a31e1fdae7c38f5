#include "store/sqlite/lines.h"

#include "store/sqlite/encoding.h"

namespace fairfeed::store {

std::vector<feeder::Row> read_page(Database& database, feeder::StreamId stream, feeder::Place from,
                                   std::size_t limit) {
  std::vector<feeder::Row> rows;
  rows.reserve(limit);
  Statement& query = database(R"sql(
    SELECT rank, job, sort, cost, estimate_us, attempts, failures, losses FROM waiting
    WHERE stream = ? AND (rank, sort, job) >= (?, ?, ?) ORDER BY rank, sort, job)sql");
  query.with(stream, -from.priority, from.sort, from.job);
  while (rows.size() < limit && query.step()) {
    rows.push_back({stream,
                    {-query.integer(0), query.as<feeder::JobId>(1), query.integer(2)},
                    core::Cost::from_millionths(query.integer(3)),
                    query.as<core::Duration>(4),
                    {query.as<int>(5), query.as<int>(6), query.as<int>(7)}});
  }
  query.reset();
  return rows;
}

std::vector<core::Standing> read_standings(Database& database, const std::string& basis) {
  std::vector<core::Standing> found;
  database("SELECT path, usage, carry, floor FROM standing WHERE basis = ?")
      .with(basis)
      .each([&](const Statement& row) {
        found.push_back(
            {decode_keys(row.text(0)), decode_usage(row.text(1)), row.integer(2), decode_usage(row.text(3))});
      });
  return found;
}

void save_standing(Database& database, const std::string& basis, const core::Standing& standing) {
  const std::string path = encode_keys(standing.path);
  if (standing.fresh) {
    database("DELETE FROM standing WHERE path > rtrim(?1, ']') || ',' AND path < rtrim(?1, ']') || '-'")
        .run(path);
  }
  database("INSERT OR REPLACE INTO standing VALUES (?, ?, ?, ?, ?)")
      .run(path, basis, Blob{encode_usage(standing.usage)}, standing.carry,
           Blob{encode_usage(standing.floor)});
}

}  // namespace fairfeed::store
