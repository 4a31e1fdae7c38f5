#include "store/shared/far_lines.h"

#include <algorithm>

#include "core/limits.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t most_floors = 200'000;
constexpr feeder::Place end_of_a_line{-INT64_MAX, feeder::JobId{INT64_MAX}, INT64_MAX};

}  // namespace

void FarLines::hear(const feeder::News& news) {
  drop(news.stream);
  const auto floor = floors_.find(news.stream);
  if (floor != floors_.end() && news.first) floor->second = std::min(floor->second, *news.first);
}

void FarLines::expect(std::span<const PageWanted> pages) {
  fetch(pages);
  for (const PageWanted& page : pages) expected_.push_back(page.stream);
}

// A round trip costs as much as a hundred rows, so a line that is being read on is read well ahead.
std::vector<feeder::Row> FarLines::page(PageWanted wanted) {
  const auto known = ahead_.find(wanted.stream);
  if (known == ahead_.end() || known->second.from != wanted.from ||
      (known->second.rows.size() < wanted.limit && !known->second.reaches_the_end)) {
    const bool reads_ahead = wanted.from != feeder::Place{} && rows_ahead_ < limits::rows_in_memory;
    fetch(std::array{
        PageWanted{wanted.stream, wanted.from, wanted.limit + (reads_ahead ? 2 * limits::max_page : 0)}});
  }
  Ahead& ahead = ahead_.at(wanted.stream);
  const auto end =
      ahead.rows.begin() + static_cast<std::ptrdiff_t>(std::min(wanted.limit, ahead.rows.size()));
  std::vector<feeder::Row> rows{ahead.rows.begin(), end};
  ahead.rows.erase(ahead.rows.begin(), end);
  rows_ahead_ -= rows.size();
  if (!rows.empty()) ahead.from = rows.back().place.following();
  if (ahead.rows.empty()) ahead_.erase(wanted.stream);
  return rows;
}

void FarLines::drop_expected() {
  for (const feeder::StreamId stream : std::exchange(expected_, {})) drop(stream);
}

// The rows that have left a line stay for as long as anyone's transaction might see them, so a read from its
// start begins at the floor.
void FarLines::fetch(std::span<const PageWanted> wanted) {
  if (floors_.size() > most_floors) floors_.clear();
  std::vector<PageWanted> asked{wanted.begin(), wanted.end()};
  for (PageWanted& page : asked) page.from = std::max(page.from, floors_[page.stream]);
  std::vector<std::vector<feeder::Row>> pages = read_pages(database_, asked);
  for (std::size_t index = 0; index < pages.size(); ++index) {
    const auto& [stream, from, limit] = wanted[index];
    std::vector<feeder::Row>& rows = pages[index];
    feeder::Place& floor = floors_[stream];
    if (from <= floor) floor = rows.empty() ? end_of_a_line : rows.front().place;
    drop(stream);
    rows_ahead_ += rows.size();
    const bool reaches_the_end = rows.size() < limit;
    ahead_[stream] = {from, std::move(rows), reaches_the_end};
  }
}

void FarLines::drop(feeder::StreamId stream) {
  if (const auto gone = ahead_.extract(stream)) rows_ahead_ -= gone.mapped().rows.size();
}

}  // namespace fairfeed::store
