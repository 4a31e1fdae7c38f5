#include "store/postgres/read_ahead.h"

#include <algorithm>
#include <cassert>

#include "core/limits.h"
#include "store/packing.h"
#include "store/postgres/driver.h"

namespace fairfeed::store::postgres {
namespace {

constexpr std::size_t most_marks = 200'000;
// Past `rows_in_memory`, no rows are asked for early. Past this, a stream that needs more loses its cache.
constexpr std::size_t most_rows = limits::rows_in_memory * 3 / 2;
constexpr std::size_t few_rows = limits::max_page * 3 / 2;
constexpr feeder::Place end_of_a_line{-INT64_MAX, job::JobId{INT64_MAX}, INT64_MAX};

// A VACUUM FULL moves rows. The checksum of the deleted jobs then differs, and this divides by zero on
// purpose. That fails the commit, and a new feeder reads the rows again. Looking at each row before deleting
// it would take twice as long.
constexpr Operation leave_by_address{"waiting", "", R"sql(
  WITH gone AS (DELETE FROM waiting WHERE ctid = ANY (CAST($1 AS tid[])) RETURNING job)
  SELECT 1 / (coalesce(sum(hashint8extended(job, 0)), 0) =
              (SELECT sum(hashint8extended(job, 0)) FROM unnest($2) job))::int FROM gone)sql"};

constexpr const char* read_with_work = R"sql(
  SELECT rank, job, sort, cost, estimate_us, attempts, failures, losses, kind, waiting.timeout_us, since_us,
    waiting.ctid::text, small.* FROM waiting
  LEFT JOIN LATERAL (SELECT coalesce(name, alias), "user", command, timeout_us, retries, details, labels, batch FROM job WHERE id = waiting.job
    AND octet_length(command) + coalesce(octet_length(details), 0) + coalesce(octet_length(labels), 0) < 400 OFFSET 0) AS small ON true
  WHERE stream = $1 AND (rank, sort, job) >= ($2, $3, $4) ORDER BY rank, sort, job LIMIT $5)sql";

constexpr auto place_of = [](const auto& known) { return known.row.place; };

}  // namespace

void ReadAhead::hear(const feeder::News& news) {
  const auto mark = low_water_marks_.find(news.stream);
  if (mark != low_water_marks_.end() && news.first) mark->second = std::min(mark->second, *news.first);

  const auto ahead = ahead_.find(news.stream);
  if (ahead == ahead_.end()) return;
  ahead->second.reaches_the_end = ahead->second.is_asked = false;
  if (news.stale || !news.first || *news.first < ahead->second.rows.back().row.place) drop(news.stream);
}

// Streams that are served in turn all run short at once. So each commit asks only for a little more than was
// taken since the last.
void ReadAhead::save() {
  constexpr std::size_t taken_for_a_query = limits::max_page * 3 / 4;
  collect();
  std::vector<Command> queries;
  for (; !short_.empty() && rows_taken_ >= taken_for_a_query && rows_ahead_ < limits::rows_in_memory;
       short_.pop_front()) {
    const auto found = ahead_.find(short_.front());
    if (found == ahead_.end()) continue;
    auto& [stream, ahead] = *found;
    if (!std::exchange(ahead.is_short, false) || ahead.reaches_the_end || ahead.rows.size() >= few_rows)
      continue;
    const feeder::Place from = ahead.rows.back().row.place.following();
    queries.push_back({read_with_work,
                       Parameters{std::array{value_of(stream), value_of(-from.priority), value_of(from.sort),
                                             value_of(from.job), value_of(limits::max_page)}}});
    ahead.is_asked = true;
    asked_.push_back(stream);
    rows_taken_ -= taken_for_a_query;
  }
  rows_taken_ = std::min(rows_taken_, taken_for_a_query);
  if (short_.size() > 2 * ahead_.size()) {  // most of its entries are of caches that have gone
    short_.clear();
    for (auto& [stream, ahead] : ahead_) ahead.is_short = false;
  }
  ask_with_commit(transaction().database(), std::move(queries));
}

void ReadAhead::collect() {
  if (asked_.empty()) return;
  std::vector<Statement> answers = take_answers(transaction().database());
  assert(answers.size() == asked_.size());
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const auto ahead = ahead_.find(asked_[index]);
    if (ahead != ahead_.end() && std::exchange(ahead->second.is_asked, false))
      extend(asked_[index], ahead->second, answers[index], limits::max_page);
  }
  asked_.clear();
}

void ReadAhead::forget() noexcept {
  low_water_marks_.clear();
  expected_.clear();
  ahead_.clear();
  rows_ahead_ = rows_taken_ = 0;
  short_.clear();
  asked_.clear();
  addresses_.clear();
}

void ReadAhead::forget_stream(StreamId stream) {
  low_water_marks_.erase(stream);
  drop(stream);
}

void ReadAhead::expect(std::span<const PageWanted> pages) {
  std::vector<std::vector<feeder::Row>> rows = read({pages.begin(), pages.end()});
  for (std::size_t index = 0; index < pages.size(); ++index)
    expected_[pages[index].stream] = {pages[index], std::move(rows[index])};
}

std::vector<feeder::Row> ReadAhead::page(PageWanted wanted) {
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

// This call ends a turn of the feeder, so prefetched pages that were never asked for are dropped.
void ReadAhead::read_work(std::span<const feeder::Row> claims, const Visit& visit) {
  expected_.clear();
  addresses_.clear();
  std::vector<feeder::Row> unread;
  std::vector<std::size_t> indexes;
  for (std::size_t index = 0; index < claims.size(); ++index) {
    std::optional<Known> known = take(claims[index]);
    if (known) addresses_[known->row.place.job] = std::move(known->address);
    if (!known || known->job.empty()) {
      unread.push_back(claims[index]);
      indexes.push_back(index);
      continue;
    }
    Unpacker job{known->job};
    visit(index, {job.text(), job.text(), job.text(), core::Duration{job.number()},
                  static_cast<int>(job.number()), job.text(), job.text(), job.text()});
  }
  Lines::read_work(unread, [&](std::size_t index, const StoredWork& work) { visit(indexes[index], work); });
}

// The rows with an address go first, so that each of the two statements runs once.
void ReadAhead::leave(std::span<const Position> positions) {
  std::vector<Position> others;
  for (const Position& position : positions) {
    if (const auto address = addresses_.extract(position.place.job)) {
      transaction().write(leave_by_address).post(address.mapped(), position.place.job);
    } else {
      others.push_back(position);
    }
  }
  Lines::leave(others);
}

std::optional<ReadAhead::Known> ReadAhead::take(const feeder::Row& row) {
  const auto ahead = ahead_.find(row.stream);
  if (ahead == ahead_.end()) return std::nullopt;
  std::deque<Known>& rows = ahead->second.rows;
  const auto found = rows.front().row.place == row.place
                         ? rows.begin()
                         : std::ranges::lower_bound(rows, row.place, {}, place_of);
  if (found == rows.end() || found->row.place != row.place) {
    ahead->second.is_asked = false;  // the rows on their way may include this one
    return std::nullopt;
  }
  Known known = std::move(*found);
  rows.erase(found);
  --rows_ahead_;
  ++rows_taken_;
  if (rows.empty()) {
    ahead_.erase(ahead);
  } else if (rows.size() < few_rows && !ahead->second.reaches_the_end &&
             !std::exchange(ahead->second.is_short, true)) {
    short_.push_back(row.stream);
  }
  return known;
}

// Extends the stream's cache, unless the cache already covers the wanted page.
void ReadAhead::read_ahead(PageWanted wanted) {
  Ahead& ahead = ahead_.try_emplace(wanted.stream, Ahead{wanted.from}).first->second;
  const auto is_covered = [&] {
    const auto has = ahead.rows.end() - std::ranges::lower_bound(ahead.rows, wanted.from, {}, place_of);
    return static_cast<std::size_t>(has) >= wanted.limit || ahead.reaches_the_end;
  };
  if (ahead.is_asked && !is_covered()) collect();
  if (is_covered()) return;
  if (rows_ahead_ > most_rows ||
      (!ahead.rows.empty() && ahead.rows.back().row.place.following() < wanted.from))
    return drop(wanted.stream);

  const feeder::Place from = ahead.rows.empty() ? wanted.from : ahead.rows.back().row.place.following();
  const std::size_t limit = std::max(wanted.limit, limits::max_page);
  extend(wanted.stream, ahead,
         transaction().read(read_with_work).with(wanted.stream, -from.priority, from.sort, from.job, limit),
         limit);
  if (ahead.rows.empty()) ahead_.erase(wanted.stream);
}

void ReadAhead::extend(StreamId stream, Ahead& ahead, Statement& rows, std::size_t limit) {
  std::size_t count = 0;
  rows.each([&](const Statement& row) {
    Known& known = ahead.rows.emplace_back(Known{row_in(stream, row), std::string{row.text(11)}});
    ++count;
    if (row.is_null(13)) return;
    for (const int column : {12, 13, 14}) pack(known.job, row.text(column));
    for (const int column : {15, 16}) pack(known.job, row.integer(column));
    for (const int column : {17, 18, 19}) pack(known.job, row.text(column));
  });
  rows_ahead_ += count;
  ahead.reaches_the_end = count < limit;
}

// Deleted rows stay in the index as long as any transaction might see them. To skip them, a read from the
// start of a stream begins at its low-water mark.
std::vector<std::vector<feeder::Row>> ReadAhead::read(std::vector<PageWanted> wanted) {
  if (low_water_marks_.size() > most_marks) low_water_marks_.clear();
  for (PageWanted& page : wanted) page.from = std::max(page.from, low_water_marks_[page.stream]);
  std::vector<std::vector<feeder::Row>> pages = read_pages(transaction().database(), wanted);
  for (std::size_t index = 0; index < pages.size(); ++index) {
    feeder::Place& mark = low_water_marks_[wanted[index].stream];
    if (wanted[index].from == mark) mark = pages[index].empty() ? end_of_a_line : pages[index].front().place;
  }
  return pages;
}

void ReadAhead::drop(StreamId stream) {
  if (const auto gone = ahead_.extract(stream)) rows_ahead_ -= gone.mapped().rows.size();
}

}  // namespace fairfeed::store::postgres
