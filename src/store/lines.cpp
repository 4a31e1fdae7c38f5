#include "store/lines.h"

#include "store/blocks.h"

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

void store_attempts(Database& database, std::span<const Attempt> attempts) {
  const auto values_of = [](const Attempt& attempt) {
    const auto& [report, verdict, ended] = attempt;
    return std::array{
        value_of(report.job),     value_of(report.attempt), value_of(verdict),
        value_of(report.ending),  value_of(report.code),    value_of(report.started),
        value_of(report.runtime), value_of(ended),          value_of(unless_empty(report.reason))};
  };

  // FAIL spares SQLite a journal for undoing the one statement; an error undoes the whole transaction.
  for (const Attempt& attempt : run_in_blocks(database, "INSERT OR FAIL INTO attempt VALUES", "", attempts,
                                              values_of, [](const Statement& /*row*/) {}))
    database("INSERT INTO attempt VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)").post_values(values_of(attempt));
}

}  // namespace fairfeed::store
