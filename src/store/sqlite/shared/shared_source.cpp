#include "store/sqlite/shared/shared_source.h"

#include <algorithm>
#include <stdexcept>

#include "core/limits.h"
#include "store/sqlite/lines.h"

namespace fairfeed::store {

std::vector<feeder::News> SharedSource::survey() {
  std::vector<feeder::News> found;
  write_
      .database()(
          "SELECT id, keys, need FROM stream WHERE grouping = ? AND EXISTS (SELECT 1 FROM waiting WHERE "
          "stream = id) ORDER BY id")
      .with(write_.grouping())
      .each([&](const Statement& row) {
        found.push_back({.stream = row.as<StreamId>(0),
                         .keys = decode_keys(row.text(1)),
                         .need = write_.need_from(row.text(2))});
      });
  return found;
}

std::vector<feeder::News> SharedSource::news() {
  std::vector<feeder::News> found = write_.take_news();
  std::ranges::for_each(found, options_.on_news);
  return found;
}

std::vector<feeder::Row> SharedSource::page(StreamId stream, feeder::Place from, std::size_t limit) {
  bool paused = false;
  if (!options_.paused->empty()) {
    write_.database()("SELECT user FROM stream WHERE id = ?").with(stream).first([&](const Statement& row) {
      paused = options_.paused->contains(std::string{row.text(0)});
    });
  }
  return paused ? std::vector<feeder::Row>{} : read_page(write_.database(), stream, from, limit);
}

std::vector<core::Standing> SharedSource::standings() {
  return read_standings(write_.database(), options_.basis);
}

std::vector<feeder::Assignment> SharedSource::commit(const feeder::Changes& changes) {
  for (const feeder::Result& result : changes.results) record(result);
  std::vector<feeder::Assignment> assignments;
  assignments.reserve(changes.claims.size());
  for (const feeder::Row& row : changes.claims)
    assignments.push_back(claim(row, changes.holders.at(assignments.size())));
  if (!changes.standings.empty()) write_.begin();
  for (const core::Standing& standing : changes.standings)
    save_standing(write_.database(), options_.basis, standing);
  write_.commit();
  return assignments;
}

// A job that goes again is placed afresh, as it may have been boosted, or the policy changed, while it ran.
void SharedSource::record(const feeder::Result& result) {
  using feeder::Verdict;
  const auto& [row, report, verdict] = result;
  std::string user;
  bool cancelled = false;
  const bool holds =
      write_("SELECT user, cancelled FROM claim JOIN job ON id = job WHERE job = ? AND attempts = ?")
          .with(report.job, report.attempt)
          .first([&](const Statement& claim) {
            user = claim.text(0);
            cancelled = claim.as<bool>(1);
          });
  if (!holds) return;
  write_("DELETE FROM claim WHERE job = ?").run(report.job);

  if (cancelled && verdict != Verdict::done) return jobs_.record(user, report, Verdict::cancelled);
  if (report.ending != feeder::Ending::withdrawn) jobs_.record(user, report, verdict);
  if (verdict != Verdict::again) return;
  if (report.ending >= feeder::Ending::lost || options_.backoff == core::Duration::zero()) {
    return jobs_.enqueue(lookup_.job(report.job).value(), row.tries);
  }
  const core::Duration longest = std::max<core::Duration>(limits::max_backoff, options_.backoff);
  core::Duration pause = options_.backoff;
  for (int failure = 1; failure < row.tries.failures && pause < longest; ++failure) pause *= 2;
  jobs_.hold(report.job, jobs_.now() + std::min(pause, longest), 0, row.tries);
}

feeder::Assignment SharedSource::claim(const feeder::Row& row, std::string_view holder) {
  const JobId job = row.place.job;
  feeder::Assignment assignment{job, row.tries.attempts, std::to_string(static_cast<std::int64_t>(job))};
  if (write_("DELETE FROM waiting WHERE (stream, rank, sort, job) = (?, ?, ?, ?)")
          .run(row.stream, -row.place.priority, row.place.sort, job) == 0) {
    throw std::runtime_error("another program changed the queue while it was being fed");
  }
  write_("SELECT user, command, timeout_us, retries, details, labels, batch FROM job WHERE id = ?")
      .with(job)
      .first([&](const Statement& found) {
        assignment.user = found.text(0);
        assignment.command = found.text(1);
        assignment.timeout = found.as<core::Duration>(2);
        assignment.retries = found.as<int>(3);
        assignment.details = found.text(4);
        assignment.labels = found.text(5);
        assignment.batch = found.text(6);
      });
  write_("INSERT INTO claim VALUES (?, ?, ?, ?, nullif(?, ''), ?, 0)")
      .run(job, row.tries.attempts, row.tries.failures, row.tries.losses, holder, jobs_.now());
  return assignment;
}

}  // namespace fairfeed::store
