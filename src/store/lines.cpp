#include "store/lines.h"

#include <algorithm>

#include "store/operations.h"

namespace fairfeed::store {

// Outside a transaction, SQLite would lock and unlock the file for each page. A turn always ends in a commit.
std::vector<feeder::Row> Lines::page(PageWanted wanted) {
  return std::move(read_pages(transaction().begin(), {&wanted, 1})[0]);
}

// A fair order jumps all over the table. In the order of their ids, neighbouring rows are read together.
void Lines::read_work(std::span<const feeder::Row> claims, const Visit& visit) {
  std::vector<std::pair<JobId, std::size_t>> by_id;
  by_id.reserve(claims.size());
  for (const feeder::Row& claim : claims) by_id.emplace_back(claim.place.job, by_id.size());
  std::ranges::sort(by_id, {}, &std::pair<JobId, std::size_t>::first);
  transaction()
      .read(op::read_work)
      .each_of(
          by_id.size(), [&](std::size_t index) { return std::tie(by_id[index].first); },
          [&](std::size_t index, const Statement& row) { visit(by_id[index].second, work_in(row, 0)); });
}

void Lines::join(const feeder::Row& row) {
  transaction()
      .write(op::join_line)
      .post(row.stream, -row.place.priority, row.place.sort, row.place.job, row.cost.millionths(),
            row.estimate, row.tries.attempts, row.tries.failures, row.tries.losses,
            static_cast<std::int64_t>(row.likeness.kind), row.likeness.timeout, row.likeness.since);
}

void Lines::leave(std::span<const Position> positions) {
  for (const auto& [stream, place] : positions)
    transaction().write(op::leave_line).post_one(stream, -place.priority, place.sort, place.job);
}

feeder::Row row_in(StreamId stream, const Statement& row) {
  return {stream,
          {-row.integer(0), row.as<JobId>(1), row.integer(2)},
          core::Cost::from_millionths(row.integer(3)),
          row.as<core::Duration>(4),
          tries_in(row, 5),
          {row.as<std::uint64_t>(8), row.as<core::Duration>(9), WallTime{row.as<core::Duration>(10)}}};
}

StoredWork work_in(const Statement& row, int first) {
  return {row.text(first),        row.text(first + 1), row.text(first + 2), row.as<core::Duration>(first + 3),
          row.as<int>(first + 4), row.text(first + 5), row.text(first + 6), row.text(first + 7)};
}

std::vector<std::vector<feeder::Row>> read_pages(Database& database, std::span<const PageWanted> wanted) {
  std::vector<std::vector<feeder::Row>> pages(wanted.size());
  const auto given = [&](std::size_t index) {
    const auto& [stream, from, limit] = wanted[index];
    return std::tuple{stream, -from.priority, from.sort, from.job, limit};
  };
  database(op::read_page).each_of(wanted.size(), given, [&](std::size_t index, const Statement& row) {
    pages[index].push_back(row_in(wanted[index].stream, row));
  });
  return pages;
}

}  // namespace fairfeed::store
