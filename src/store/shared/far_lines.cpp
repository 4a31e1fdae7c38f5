#include "store/shared/far_lines.h"

#include <algorithm>

#include "core/limits.h"
#include "store/packing.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t most_floors = 200'000;
constexpr feeder::Place end_of_a_line{-INT64_MAX, feeder::JobId{INT64_MAX}, INT64_MAX};

constexpr auto place_of = [](const auto& known) { return known.row.place; };

}  // namespace

void FarLines::hear(const feeder::News& news) {
  const auto floor = floors_.find(news.stream);
  if (floor != floors_.end() && news.first) floor->second = std::min(floor->second, *news.first);

  const auto ahead = ahead_.find(news.stream);
  if (ahead == ahead_.end()) return;
  ahead->second.reaches_the_end = false;
  if (news.stale || !news.first || *news.first < ahead->second.rows.back().row.place) drop(news.stream);
}

void FarLines::forget(feeder::StreamId stream) {
  floors_.erase(stream);
  drop(stream);
}

void FarLines::expect(std::span<const PageWanted> pages) {
  std::vector<std::vector<feeder::Row>> rows = read({pages.begin(), pages.end()});
  for (std::size_t index = 0; index < pages.size(); ++index)
    expected_[pages[index].stream] = {pages[index], std::move(rows[index])};
}

std::vector<feeder::Row> FarLines::page(PageWanted wanted) {
  if (const auto ready = expected_.extract(wanted.stream); ready && ready.mapped().first == wanted)
    return std::move(ready.mapped().second);
  if (ahead_.contains(wanted.stream) && wanted.from < ahead_.at(wanted.stream).from) drop(wanted.stream);
  if (wanted.from != feeder::Place{}) read_ahead(wanted);
  if (!ahead_.contains(wanted.stream)) return std::move(read({wanted})[0]);

  const std::deque<Known>& known = ahead_.at(wanted.stream).rows;
  std::vector<feeder::Row> rows;
  for (auto next = std::ranges::lower_bound(known, wanted.from, {}, place_of);
       next != known.end() && rows.size() < wanted.limit; ++next)
    rows.push_back(next->row);
  return rows;
}

std::optional<feeder::Assignment> FarLines::claim(const feeder::Row& row) {
  const std::optional<Known> known = take(row);
  if (known) {
    // After a VACUUM FULL this fails, and the feeder is made anew.
    database_("DELETE FROM waiting WHERE ctid = ?::tid AND job + 0 = ?")
        .post_one(known->address, row.place.job);
  } else {
    unknown_.push_back(row);
  }
  if (!known || known->job.empty()) return std::nullopt;
  Unpacker job{known->job};
  return feeder::Assignment{row.place.job,
                            row.tries.attempts,
                            std::to_string(static_cast<std::int64_t>(row.place.job)),
                            std::string{job.text()},
                            std::string{job.text()},
                            core::Duration{job.number()},
                            static_cast<int>(job.number()),
                            std::string{job.text()},
                            std::string{job.text()},
                            std::string{job.text()}};
}

// Two statements on one table are each run once only if their rows are not mixed.
void FarLines::end_turn() {
  for (const feeder::Row& row : std::exchange(unknown_, {})) leave_line(database_, row.stream, row.place);
  expected_.clear();
}

std::optional<FarLines::Known> FarLines::take(const feeder::Row& row) {
  const auto ahead = ahead_.find(row.stream);
  if (ahead == ahead_.end()) return std::nullopt;
  std::deque<Known>& rows = ahead->second.rows;
  const auto found = rows.front().row.place == row.place
                         ? rows.begin()
                         : std::ranges::lower_bound(rows, row.place, {}, place_of);
  if (found == rows.end() || found->row.place != row.place) return std::nullopt;
  Known known = std::move(*found);
  rows.erase(found);
  --rows_ahead_;
  if (rows.empty()) ahead_.erase(ahead);
  return known;
}

// Unless it has the whole page already.
void FarLines::read_ahead(PageWanted wanted) {
  Ahead& ahead = ahead_.try_emplace(wanted.stream, Ahead{wanted.from}).first->second;
  const auto has = static_cast<std::size_t>(ahead.rows.end() -
                                            std::ranges::lower_bound(ahead.rows, wanted.from, {}, place_of));
  if (has >= wanted.limit || ahead.reaches_the_end) return;
  if (rows_ahead_ > limits::rows_in_memory ||
      (!ahead.rows.empty() && ahead.rows.back().row.place.following() < wanted.from))
    return drop(wanted.stream);

  const feeder::Place from = ahead.rows.empty() ? wanted.from : ahead.rows.back().row.place.following();
  const std::size_t limit = std::max(wanted.limit, limits::max_page);
  std::size_t count = 0;
  database_(R"sql(
    SELECT rank, job, sort, cost, estimate_us, attempts, failures, losses, waiting.ctid::text, small.* FROM waiting
    LEFT JOIN LATERAL (SELECT user, command, timeout_us, retries, details, labels, batch FROM job WHERE id = waiting.job
      AND octet_length(command) + coalesce(octet_length(details), 0) + coalesce(octet_length(labels), 0) < 400 OFFSET 0) AS small ON true
    WHERE stream = ? AND (rank, sort, job) >= (?, ?, ?) ORDER BY rank, sort, job LIMIT ?)sql")
      .with(wanted.stream, -from.priority, from.sort, from.job, limit)
      .each([&](const Statement& row) {
        Known& known = ahead.rows.emplace_back(Known{row_in(wanted.stream, row), std::string{row.text(8)}});
        ++count;
        if (row.is_null(9)) return;
        for (const int column : {9, 10}) pack(known.job, row.text(column));
        for (const int column : {11, 12}) pack(known.job, row.integer(column));
        for (const int column : {13, 14, 15}) pack(known.job, row.text(column));
      });
  rows_ahead_ += count;
  ahead.reaches_the_end = count < limit;
  if (ahead.rows.empty()) ahead_.erase(wanted.stream);
}

// The rows that have left a line stay for as long as anyone's transaction might see them, so a read from its
// start begins at the floor.
std::vector<std::vector<feeder::Row>> FarLines::read(std::vector<PageWanted> wanted) {
  if (floors_.size() > most_floors) floors_.clear();
  for (PageWanted& page : wanted) page.from = std::max(page.from, floors_[page.stream]);
  std::vector<std::vector<feeder::Row>> pages = read_pages(database_, wanted);
  for (std::size_t index = 0; index < pages.size(); ++index) {
    feeder::Place& floor = floors_[wanted[index].stream];
    if (wanted[index].from == floor)
      floor = pages[index].empty() ? end_of_a_line : pages[index].front().place;
  }
  return pages;
}

void FarLines::drop(feeder::StreamId stream) {
  if (const auto gone = ahead_.extract(stream)) rows_ahead_ -= gone.mapped().rows.size();
}

}  // namespace fairfeed::store
