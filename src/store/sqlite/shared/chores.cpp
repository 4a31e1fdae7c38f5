#include "store/sqlite/shared/chores.h"

#include <algorithm>

#include <fmt/core.h>

#include "store/sqlite/lines.h"
#include "store/sqlite/shared/uploads.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t slice = 256;

std::vector<JobId> ids_from(Statement& query) {
  std::vector<JobId> ids;
  query.each([&](const Statement& row) { ids.push_back(row.as<JobId>(0)); });
  return ids;
}

}  // namespace

bool Chores::tell_dependents() {
  for (std::size_t told = 0; told < slice; ++told) {
    const std::optional<std::int64_t> ended =
        write_.database()("SELECT job FROM ended LIMIT 1").with().number();
    if (!ended) return false;
    const State state = lookup_.state(JobId{*ended});  // it may have been retried since
    const auto next = write_("SELECT job FROM dependency WHERE after = ?").with(*ended).number();
    if (!next || !is_final(state)) {
      write_("DELETE FROM ended WHERE job = ?").run(*ended);
    } else if (state == State::done) {
      write_("DELETE FROM dependency WHERE after = ? AND job = ?").run(*ended, *next);
      write_("UPDATE held SET blockers = blockers - 1 WHERE job = ?").run(*next);
    } else {
      const JobRecord job = lookup_.job(JobId{*next}).value();
      jobs_.end(job, jobs_.take_out(job), feeder::Verdict::failed,
                fmt::format("job {}, which it comes after, did not succeed", *ended));
    }
  }
  return true;
}

std::optional<WallTime> Chores::release_due() {
  Database& read = write_.database();
  for (const JobId id :
       ids_from(read("SELECT job FROM held WHERE blockers = 0 AND until_us <= ? ORDER BY until_us LIMIT ?")
                    .with(jobs_.now(), slice))) {
    const JobRecord job = lookup_.job(id).value();
    jobs_.enqueue(job, jobs_.take_out(job));
  }
  const auto next = read("SELECT min(until_us) FROM held WHERE blockers = 0").with().number();
  return next ? std::optional{WallTime{core::Duration{*next}}} : std::nullopt;
}

void Chores::begin_regrouping() {
  old_streams_.clear();
  write_
      .database()(
          "SELECT id FROM stream WHERE grouping IS NOT ? AND EXISTS (SELECT 1 FROM waiting WHERE stream = "
          "id)")
      .with(write_.grouping())
      .each([&](const Statement& row) { old_streams_.push_back({row.as<StreamId>(0)}); });
}

// A job that still has no place goes back where it was, behind the mark.
bool Chores::regroup() {
  for (std::size_t moved = 0; moved < slice && !old_streams_.empty(); old_streams_.pop_front()) {
    const OldStream stream = old_streams_.front();
    const std::vector<feeder::Row> rows = read_page(write_.database(), stream.id, stream.from, stream.stride);
    for (const feeder::Row& row : rows) {
      const JobRecord job = lookup_.job(row.place.job).value();
      jobs_.enqueue(job, jobs_.take_out(job));
    }
    moved += rows.size() + 1;
    if (rows.size() == stream.stride)
      old_streams_.push_back({stream.id, rows.back().place.following(), std::min(2 * stream.stride, slice)});
  }
  return is_regrouping();
}

bool Chores::forget(WallTime ended_before, const std::function<void(JobId, int)>& forgotten) {
  Database& read = write_.database();
  std::vector<std::pair<JobId, int>> old;
  std::size_t seen = 0;
  read(R"sql(
    SELECT job, max(number), max(verdict) > 0 AND max(coalesce(ended_us, started_us + runtime_us, 0)) < ? AND job NOT IN ended
    FROM attempt WHERE job > ? GROUP BY job ORDER BY job LIMIT ?)sql")
      .with(ended_before, forgotten_to_, 4 * slice)
      .each([&](const Statement& row) {
        ++seen;
        forgotten_to_ = row.as<JobId>(0);
        if (row.as<bool>(2)) old.emplace_back(forgotten_to_, row.as<int>(1));
      });
  if (!old.empty()) note_last_job(write_);
  for (const auto& [job, attempts] : old) {
    write_("DELETE FROM attempt WHERE job = ?").run(job);
    write_("DELETE FROM job WHERE id = ?").run(job);
    forgotten(job, attempts);
  }
  if (seen > 0) return true;

  // The last stream stays, so that no id is given out twice.
  const auto end = read(
                       "SELECT max(id) FROM (SELECT id FROM stream WHERE id > ? AND id < (SELECT max(id) "
                       "FROM stream) ORDER BY id LIMIT ?)")
                       .with(streams_cleared_to_, 4 * slice)
                       .number();
  if (!end) {
    forgotten_to_ = {};
    streams_cleared_to_ = {};
    return false;
  }
  write_(
      "DELETE FROM stream WHERE id > ? AND id <= ? AND NOT EXISTS (SELECT 1 FROM waiting WHERE stream = id)")
      .run(streams_cleared_to_, *end);
  write_.forget_streams();
  streams_cleared_to_ = StreamId{*end};
  return true;
}

}  // namespace fairfeed::store
