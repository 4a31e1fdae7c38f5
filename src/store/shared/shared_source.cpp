#include "store/shared/shared_source.h"

#include <algorithm>

#include "core/limits.h"

namespace fairfeed::store {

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
  for (const StreamId stream : write_.take_deleted_streams()) {
    paused_.erase(stream);
    far_lines_.forget(stream);
  }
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
  far_lines_.hear(news);
}

void SharedSource::expect(std::span<const PageWanted> pages) {
  if (is_far_) far_lines_.expect(pages);
}

std::vector<feeder::Row> SharedSource::page(StreamId stream, feeder::Place from, std::size_t limit) {
  if (paused_.contains(stream)) return {};
  const PageWanted wanted{stream, from, limit};
  return is_far_ ? far_lines_.page(wanted) : std::move(read_pages(write_.database(), {&wanted, 1})[0]);
}

std::vector<feeder::Assignment> SharedSource::commit(const feeder::Changes& changes) {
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
  std::vector<JobId> again;
  std::vector<feeder::Tries> tries;
  for (const auto& [row, report, verdict, user] : results) {
    const bool cancelled = write_.claims().remove(report.job, report.attempt);
    const Verdict stored = cancelled && verdict != Verdict::done ? Verdict::cancelled : verdict;
    if (report.ending != feeder::Ending::withdrawn || stored != Verdict::again)
      jobs_.record(user, report, stored);
    if (stored != Verdict::again) continue;
    if (report.ending < feeder::Ending::lost && options_.backoff > core::Duration::zero()) {
      jobs_.hold(report.job, row.stream, jobs_.now() + backoff_after(row.tries.failures), 0, row.tries);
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
  const std::vector<feeder::Row>& rows = changes.claims;
  std::vector<feeder::Assignment> assignments;
  assignments.reserve(rows.size());
  std::vector<std::size_t> unread;
  for (const feeder::Row& row : rows) {
    write_.claims().add({row.place.job, row.tries, changes.holders.at(assignments.size()), jobs_.now()});
    if (!is_far_) leave_line(write_.database(), row.stream, row.place);
    std::optional<feeder::Assignment> known = is_far_ ? far_lines_.claim(row) : std::nullopt;
    if (!known) unread.push_back(assignments.size());
    assignments.push_back(std::move(known).value_or(feeder::Assignment{}));
  }
  far_lines_.end_turn();

  std::size_t found = 0;
  write_
      .database()(
          "SELECT id, user, command, timeout_us, retries, details, labels, batch FROM job WHERE id = ?")
      .each_of(
          unread.size(), [&](std::size_t index) { return std::tie(rows[unread[index]].place.job); },
          [&](std::size_t index, const Statement& job) {
            ++found;
            assignments[unread[index]] = {
                job.as<JobId>(0),         rows[unread[index]].tries.attempts, std::to_string(job.integer(0)),
                std::string{job.text(1)}, std::string{job.text(2)},           job.as<core::Duration>(3),
                job.as<int>(4),           std::string{job.text(5)},           std::string{job.text(6)},
                std::string{job.text(7)}};
          });
  if (found != unread.size()) throw meddled_with();
  return assignments;
}

}  // namespace fairfeed::store
