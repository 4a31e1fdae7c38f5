#include "store/lines.h"

namespace fairfeed::store {

feeder::Row row_in(feeder::StreamId stream, const Statement& row) {
  return {stream,
          {-row.integer(0), row.as<feeder::JobId>(1), row.integer(2)},
          core::Cost::from_millionths(row.integer(3)),
          row.as<core::Duration>(4),
          {row.as<int>(5), row.as<int>(6), row.as<int>(7)}};
}

std::vector<std::vector<feeder::Row>> read_pages(Database& database, std::span<const PageWanted> wanted) {
  std::vector<std::vector<feeder::Row>> pages(wanted.size());
  const auto given = [&](std::size_t index) {
    const auto& [stream, from, limit] = wanted[index];
    return std::tuple{stream, -from.priority, from.sort, from.job, limit};
  };

  // SQLite would prepare the statement again for each value of a bare parameter after LIMIT.
  database(R"sql(
    SELECT rank, job, sort, cost, estimate_us, attempts, failures, losses FROM waiting
    WHERE stream = ? AND (rank, sort, job) >= (?, ?, ?) ORDER BY rank, sort, job LIMIT ? + 0)sql")
      .each_of(wanted.size(), given, [&](std::size_t index, const Statement& row) {
        pages[index].push_back(row_in(wanted[index].stream, row));
      });
  return pages;
}

void join_line(Database& database, const feeder::Row& row) {
  database("INSERT INTO waiting VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")
      .post(row.stream, -row.place.priority, row.place.sort, row.place.job, row.cost.millionths(),
            row.estimate, row.tries.attempts, row.tries.failures, row.tries.losses);
}

void leave_line(Database& database, feeder::StreamId stream, feeder::Place place) {
  database("DELETE FROM waiting WHERE stream = ? AND rank = ? AND sort = ? AND job = ?")
      .post_one(stream, -place.priority, place.sort, place.job);
}

void store_attempt(Database& database, const feeder::Report& report, feeder::Verdict verdict,
                   feeder::WallTime now) {
  database("INSERT INTO attempt VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")
      .post(report.job, report.attempt, verdict, report.ending, report.code, report.started, report.runtime,
            now, unless_empty(report.reason));
}

}  // namespace fairfeed::store
