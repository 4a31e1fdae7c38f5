#include "feeder/streams.h"

#include <algorithm>
#include <cassert>
#include <utility>
#include <vector>

#include "core/limits.h"

namespace fairfeed::feeder {

void Streams::open(const News& news) {
  if (!streams_.contains(news.stream))
    streams_.emplace(news.stream, Stream{news.stream, tree_.open(news.keys)});
}

void Streams::hear(const News& news) {
  open(news);
  Stream& stream = streams_.at(news.stream);
  if (stream.page.empty()) stream.unread = {};

  const bool inside_page = news.first && *news.first < stream.unread;
  if (inside_page && stream.page.size() + news.count > 2 * limits::max_page) {
    rewind(stream, *news.first);
  } else if (!inside_page || !catch_up(stream, *news.first, news.count)) {
    stream.paused = false;
  }
  refill(stream);
  close_if_spent(stream);
}

OutJob& Streams::send(core::Ticket picked) {
  Stream& stream = streams_.at(StreamId{picked.tag()});
  const JobId job{static_cast<std::int64_t>(picked.id())};
  const auto held = stream.page.extract({picked.priority(), job});
  const auto [out, fresh] = out_.emplace(job, OutJob{held.mapped().row, picked});
  assert(fresh);
  ++stream.sent;
  ++stream.out;
  refill(stream);
  return out->second;
}

OutJob* Streams::find_out(JobId job) {
  const auto found = out_.find(job);
  return found == out_.end() ? nullptr : &found->second;
}

void Streams::forget_out(JobId job) {
  Stream& stream = streams_.at(out_.extract(job).mapped().row.stream);
  --stream.out;
  close_if_spent(stream);
}

void Streams::refill(Stream& stream) {
  while (!stream.paused && stream.page.size() < 2) {
    const std::size_t limit = page_size(stream);
    const std::vector<Row> rows = read(stream, stream.unread, limit);
    for (const Row& row : rows) hold(stream, row);
    if (!rows.empty()) stream.unread = rows.back().place.following();
    stream.paused = rows.size() < limit;
  }
}

// Fetches a few jobs that belong inside the page, such as a retry or an urgent one, and leaves the rest of
// the page alone. False if some of them lie beyond it.
bool Streams::catch_up(Stream& stream, Place first, std::size_t count) {
  while (count > 0) {
    const std::size_t limit = count;
    const std::vector<Row> rows = read(stream, first, limit);
    for (const Row& row : rows) {
      if (row.place >= stream.unread) return false;
      if (hold(stream, row)) --count;
    }
    if (rows.size() < limit) break;
    first = rows.back().place.following();
  }
  return true;
}

// Too many jobs have joined ahead to hold them all, so the page gives up its rows from `first` on. They leave
// the tree only after the refill, or the stream would look idle in between.
void Streams::rewind(Stream& stream, Place first) {
  std::vector<core::Ticket> dropped;
  for (auto held = stream.page.lower_bound(first); held != stream.page.end();
       held = stream.page.erase(held)) {
    dropped.push_back(held->second.ticket);
  }
  stream.unread = first;
  stream.paused = false;
  refill(stream);
  for (const core::Ticket ticket : dropped) tree_.remove(ticket);
}

std::vector<Row> Streams::read(const Stream& stream, Place from, std::size_t limit) {
  std::vector<Row> rows = source_.page(stream.id, from, limit);
  const auto known = [&](const Row& row) {
    return out_.contains(row.place.job) || stream.page.contains(row.place);
  };
  ++counts_.reads;
  counts_.rows += std::ssize(rows);
  if (std::ranges::all_of(rows, known)) ++counts_.empty_reads;
  return rows;
}

bool Streams::hold(Stream& stream, const Row& row) {
  if (out_.contains(row.place.job) || stream.page.contains(row.place)) return false;
  const core::Ticket ticket = tree_.put(stream.leaf, {.id = static_cast<std::uint64_t>(row.place.job),
                                                      .priority = row.place.priority,
                                                      .cost = row.cost,
                                                      .tag = static_cast<std::int64_t>(stream.id)});
  stream.page.emplace_hint(stream.page.end(), row.place, Held{row, ticket});
  return true;
}

// A page is an eighth of what its stream has sent, so busy streams are read seldom and yet, whenever a run
// stops, little was read in vain.
std::size_t Streams::page_size(const Stream& stream) const {
  const std::size_t affordable = limits::rows_in_memory / streams_.size();
  return std::clamp(std::min(stream.sent / 8, affordable), limits::min_page, limits::max_page);
}

void Streams::close_if_spent(Stream& stream) {
  if (!stream.paused || !stream.page.empty() || stream.out > 0) return;
  tree_.close(stream.leaf);
  streams_.erase(StreamId{stream.id});
}

}  // namespace fairfeed::feeder
