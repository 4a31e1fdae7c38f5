#include "store/shared/shared_source.h"

#include <algorithm>

#include "core/limits.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t most_floors = 200'000;
constexpr feeder::Place end_of_a_line{-INT64_MAX, JobId{INT64_MAX}, INT64_MAX};

}  // namespace

std::vector<feeder::News> SharedSource::survey() {
  std::vector<feeder::News> found;
  Statement query =
      write_.database().scan("SELECT id, keys, need FROM busy_stream WHERE grouping = ? ORDER BY id");
  query.with(write_.grouping()).each([&](const Statement& row) {
    hear(found.emplace_back(feeder::News{.stream = row.as<StreamId>(0),
                                         .keys = decode_keys(row.text(1)),
                                         .need = write_.need_from(row.text(2))}));
  });
  return found;
}

std::vector<feeder::News> SharedSource::news() {
  std::vector<feeder::News> found = write_.take_news();
  for (const feeder::News& news : found) {
    hear(news);
    options_.on_news(news);
  }
  return found;
}

// There is news of each of a user's streams when they are paused or resumed.
void SharedSource::hear(const feeder::News& news) {
  if (options_.paused->contains(user_of_stream(news.keys))) {
    paused_.insert(news.stream);
  } else {
    paused_.erase(news.stream);
  }
  const auto floor = floors_.find(news.stream);
  if (floor != floors_.end() && news.first) floor->second = std::min(floor->second, *news.first);
}

void SharedSource::expect(std::span<const PageWanted> pages) {
  expected_.clear();
  if (write_.database().brand() == Brand::sqlite || pages.size() < 2) return;
  std::vector<std::vector<feeder::Row>> rows = read({pages.begin(), pages.end()});
  for (std::size_t index = 0; index < pages.size(); ++index)
    expected_[pages[index].stream] = {pages[index], std::move(rows[index])};
}

std::vector<feeder::Row> SharedSource::page(StreamId stream, feeder::Place from, std::size_t limit) {
  if (paused_.contains(stream)) return {};
  if (const auto ready = expected_.extract(stream);
      ready && ready.mapped().first == PageWanted{stream, from, limit})
    return std::move(ready.mapped().second);
  return std::move(read({{stream, from, limit}})[0]);
}

// PostgreSQL keeps the rows that have left a line for as long as anyone's transaction might see them.
std::vector<std::vector<feeder::Row>> SharedSource::read(std::vector<PageWanted> wanted) {
  if (write_.database().brand() == Brand::sqlite) return read_pages(write_.database(), wanted);
  if (floors_.size() > most_floors) floors_.clear();
  for (PageWanted& page : wanted) page.from = std::max(page.from, floors_[page.stream]);
  std::vector<std::vector<feeder::Row>> pages = read_pages(write_.database(), wanted);
  for (std::size_t index = 0; index < pages.size(); ++index) {
    feeder::Place& floor = floors_[wanted[index].stream];
    if (wanted[index].from == floor)
      floor = pages[index].empty() ? end_of_a_line : pages[index].front().place;
  }
  return pages;
}

std::vector<feeder::Assignment> SharedSource::commit(const feeder::Changes& changes) {
  expected_.clear();
  if (!changes.results.empty() || !changes.claims.empty() || !changes.standings.empty()) write_.begin();
  record(changes.results);
  usages_.save(changes.standings);
  std::vector<feeder::Assignment> assignments = claim(changes);
  write_.commit();
  return assignments;
}

// A job that goes again is placed afresh, as it may have been boosted, or the policy changed, while it ran.
void SharedSource::record(std::span<const feeder::Result> results) {
  using feeder::Verdict;
  std::vector<JobId> troubled;
  for (const feeder::Result& result : results) {
    if (result.verdict != Verdict::done) troubled.push_back(result.report.job);
  }
  const std::map<JobId, Claim> claims = lookup_.claims(troubled);

  std::vector<JobId> again;
  std::vector<feeder::Tries> tries;
  for (const auto& [row, report, verdict, user] : results) {
    write_("DELETE FROM claim WHERE job = ? AND attempts = ?").post_one(report.job, report.attempt);
    const auto claim = claims.find(report.job);
    const Verdict stored = claim != claims.end() && claim->second.cancelled ? Verdict::cancelled : verdict;
    if (report.ending != feeder::Ending::withdrawn || stored != Verdict::again)
      jobs_.record(user, report, stored);
    if (stored != Verdict::again) continue;
    if (report.ending < feeder::Ending::lost && options_.backoff > core::Duration::zero()) {
      jobs_.hold(report.job, jobs_.now() + backoff_after(row.tries.failures), 0, row.tries);
    } else {
      again.push_back(report.job);
      tries.push_back(row.tries);
    }
  }
  std::vector<JobRecord> jobs = lookup_.jobs(again);
  for (std::size_t index = 0; index < again.size(); ++index) jobs.at(index).tries = tries[index];
  jobs_.enqueue(jobs);
}

core::Duration SharedSource::backoff_after(int failures) const {
  const core::Duration longest = std::max<core::Duration>(limits::max_backoff, options_.backoff);
  core::Duration pause = options_.backoff;
  for (int failure = 1; failure < failures && pause < longest; ++failure) pause *= 2;
  return std::min(pause, longest);
}

std::vector<feeder::Assignment> SharedSource::claim(const feeder::Changes& changes) {
  std::vector<feeder::Assignment> assignments;
  assignments.reserve(changes.claims.size());
  for (std::size_t index = 0; index < changes.claims.size(); ++index)
    store_claim(write_.database(), changes.claims[index], changes.holders.at(index), jobs_.now());
  write_
      .database()(
          "SELECT id, user, command, timeout_us, retries, details, labels, batch FROM job WHERE id = ?")
      .each_of(
          changes.claims.size(), [&](std::size_t index) { return std::tie(changes.claims[index].place.job); },
          [&](std::size_t index, const Statement& job) {
            assignments.push_back({job.as<JobId>(0), changes.claims[index].tries.attempts,
                                   std::to_string(job.integer(0)), std::string{job.text(1)},
                                   std::string{job.text(2)}, job.as<core::Duration>(3), job.as<int>(4),
                                   std::string{job.text(5)}, std::string{job.text(6)},
                                   std::string{job.text(7)}});
          });
  if (assignments.size() != changes.claims.size()) throw meddled_with();
  return assignments;
}

}  // namespace fairfeed::store
