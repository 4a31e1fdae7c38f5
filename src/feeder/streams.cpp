#include "feeder/streams.h"

#include <algorithm>
#include <cassert>
#include <utility>
#include <vector>

#include "core/limits.h"
#include "core/subject.h"
#include "fairfeed/policy.h"

namespace fairfeed::feeder {
namespace {

core::Outlook outlook_of(const Row& row) {
  return {row.estimate, row.likeness.timeout, row.likeness.kind, row.likeness.may_borrow};
}

}  // namespace

// A stream whose page is empty is read from its start.
void Streams::hear(std::span<const News> all) {
  constexpr std::size_t at_once = 2'000;
  for (; !all.empty(); all = all.subspan(std::min(all.size(), at_once))) {
    const std::span<const News> some = all.first(std::min(all.size(), at_once));
    std::vector<PageWanted> expected;
    for (const News& news : some) {
      const auto found = streams_.find(news.stream);
      if (found == streams_.end()) {
        expected.push_back({news.stream, {}, limits::min_page});
      } else if (news.stale || found->second.page.empty()) {
        expected.push_back({news.stream, {}, page_size(found->second)});
      }
    }
    source_.expect(expected);
    for (const News& news : some) hear_one(news);
  }
}

void Streams::hear_one(const News& news) {
  if (!streams_.contains(news.stream) && !open(news)) return;
  Stream& stream = streams_.at(news.stream);
  Page dropped;
  if (news.stale) dropped.swap(stream.page);
  for (const Place& place : news.gone) dropped.insert(stream.page.extract(place));
  if (stream.page.empty()) stream.unread = {};

  const bool inside_page = news.first && *news.first < stream.unread;
  if (inside_page && stream.page.size() + news.count > 2 * limits::max_page) {
    rewind(stream, *news.first);
  } else if (!inside_page || !catch_up(stream, *news.first, news.count)) {
    stream.paused = false;
  }
  refill(stream);
  for (auto& [place, held] : dropped) tree_.remove(held);  // only now, or the stream would have looked idle
  close_if_spent(stream);
}

OutJob& Streams::send(core::Job& picked) {
  const Row& row = static_cast<Held&>(picked).row;
  Stream& stream = *static_cast<Held&>(picked).stream;
  const auto place =
      &stream.page.begin()->second == &picked ? stream.page.begin() : stream.page.find(row.place);
  const auto [out, fresh] = out_.emplace(row.place.job, OutJob{stream.page.extract(place)});
  assert(fresh);
  ++stream.sent;
  ++stream.out;
  refill(stream);
  return out->second;
}

OutJob& Streams::adopt(const Row& row) {
  Page alone{{row.place, Held{{}, row}}};
  return out_.emplace(row.place.job, OutJob{alone.extract(alone.begin())}).first->second;
}

void Streams::run_in_tree(Held& held, const Row& row, const core::Subject& subject, const core::Past& past,
                          std::optional<core::MachineId> machine) try {
  core::Destination to = tree_.route(&subject, outlook_of(row));
  tree_.adopt(held, to.release(), {static_cast<std::uint64_t>(row.place.job), 0, 0, row.cost, row.estimate},
              past, machine);
} catch (const Refused&) {
  return;  // the policy has no place for the job, so it keeps running outside the tree
}

Held* Streams::first_of(StreamId stream) {
  const auto found = streams_.find(stream);
  return found == streams_.end() || found->second.page.empty() ? nullptr
                                                               : &found->second.page.begin()->second;
}

OutJob* Streams::find_out(JobId job) {
  const auto found = out_.find(job);
  return found == out_.end() ? nullptr : &found->second;
}

void Streams::forget_out(JobId job) {
  const auto out = out_.extract(job);
  Stream* stream = out.mapped().held().stream;
  if (stream == nullptr) return;
  --stream->out;
  close_if_spent(*stream);
}

// Returns false if the tree refuses the stream, as when a limit was lowered below its jobs' need. They wait.
bool Streams::open(const News& news) {
  const core::Subject subject{news.keys, 0, news.need.get()};
  try {
    streams_.emplace(news.stream, Stream{news.stream, news.keys, tree_.route_to_leaf(&subject), news.need});
    return true;
  } catch (const Refused&) {
    return false;
  }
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

// Fetches a few new jobs that sort inside the page, such as a retry or an urgent job, and leaves the rest of
// the page alone. Returns false if some of the new jobs lie beyond the page.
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
  Page dropped;
  for (auto held = stream.page.lower_bound(first); held != stream.page.end();) {
    dropped.insert(dropped.end(), stream.page.extract(held++));
  }
  stream.unread = first;
  stream.paused = false;
  refill(stream);
  for (auto& [place, held] : dropped) tree_.remove(held);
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
  const core::Subject subject{stream.keys, row.place.sort, stream.need.get()};
  core::Destination to = tree_.route(&subject, outlook_of(row));
  Held& held = stream.page.emplace_hint(stream.page.end(), row.place, Held{{}, row, &stream})->second;
  std::optional<core::Time> since;
  if (row.likeness.since != WallTime{})
    since.emplace(row.likeness.since.time_since_epoch() - wall_clock_ahead_);
  tree_.put(held, to.release(),
            {static_cast<std::uint64_t>(row.place.job), row.place.priority, detail::sort_key(row.place.sort),
             row.cost, row.estimate, since});
  return true;
}

// A page is an eighth of the number of jobs that its stream has sent. Busy streams are then read seldom, and
// yet few rows are left unused when a run stops.
std::size_t Streams::page_size(const Stream& stream) const {
  const std::size_t affordable = limits::rows_in_memory / streams_.size();
  return std::clamp(std::min(stream.sent / 8, affordable), limits::min_page, limits::max_page);
}

void Streams::close_if_spent(Stream& stream) {
  if (!stream.paused || !stream.page.empty() || stream.out > 0) return;
  streams_.erase(StreamId{stream.id});
}

}  // namespace fairfeed::feeder
