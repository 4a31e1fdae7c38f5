#include "store/shared/chores.h"

#include <algorithm>

#include <fmt/core.h>

#include "store/ids.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t rows_at_once = 256;

std::vector<JobId> ids_from(Statement& query) {
  std::vector<JobId> ids;
  query.each([&](const Statement& row) { ids.push_back(row.as<JobId>(0)); });
  return ids;
}

}  // namespace

bool Chores::tell_dependents() {
  Database& read = write_.database();
  const std::vector<JobId> ended =
      ids_from(read("SELECT job FROM ended ORDER BY job LIMIT ?").with(rows_at_once));
  if (ended.empty()) {
    if (std::exchange(has_told_, false)) jobs_.dependencies().forget_whether_any();
    return false;
  }
  const std::map<JobId, State> states = lookup_.states(ended);  // one may have been retried since
  const std::size_t each = rows_at_once / ended.size() + 1;
  std::vector<std::vector<JobId>> dependents(ended.size());
  read("SELECT job FROM dependency WHERE after = ? ORDER BY job LIMIT ?")
      .each_of(
          ended.size(),
          [&](std::size_t index) {
            return std::tuple{ended[index], each};
          },
          [&](std::size_t index, const Statement& row) { dependents[index].push_back(row.as<JobId>(0)); });

  // A marked job may have rows although it is no longer held.
  std::vector<JobId> of_failures;
  for (std::size_t index = 0; index < ended.size(); ++index) {
    if (states.at(ended[index]) > State::done)
      of_failures.insert(of_failures.end(), dependents[index].begin(), dependents[index].end());
  }
  std::map<JobId, State> held = lookup_.states(of_failures);
  std::erase_if(held, [](const auto& entry) { return entry.second != State::held; });

  std::map<JobId, std::int64_t> freed;
  std::map<JobId, JobId> doomed;  // and by which
  for (std::size_t index = 0; index < ended.size(); ++index) {
    const State state = states.at(ended[index]);
    bool all_are_told = dependents[index].size() < each;
    for (const JobId job : is_final(state) ? dependents[index] : JobIds{}) {
      if (state != State::done && held.contains(job)) {
        doomed.emplace(job, ended[index]);
        all_are_told = false;
        continue;
      }
      write_("DELETE FROM dependency WHERE after = ? AND job = ?").post(ended[index], job);
      if (state == State::done) ++freed[job];
    }
    if (!is_final(state) || all_are_told) write_("DELETE FROM ended WHERE job = ?").post(ended[index]);
  }
  for (const auto& [job, count] : freed)
    write_("UPDATE held SET blockers = blockers - ? WHERE job = ? AND blockers > 0").post(count, job);
  fail_some(doomed);
  has_told_ = true;
  return true;
}

void Chores::fail_some(const std::map<JobId, JobId>& doomed) {
  std::vector<JobId> ids;
  ids.reserve(doomed.size());
  for (const auto& [job, cause] : doomed) ids.push_back(job);
  JobIds left = ids;
  std::vector<JobRecord> jobs = lookup_.take_slice(left);
  jobs_.take_out(jobs);
  for (const JobRecord& job : jobs) {
    jobs_.end(job, feeder::Verdict::failed,
              fmt::format("job {}, which it comes after, did not succeed",
                          static_cast<std::int64_t>(doomed.at(job.id))));
  }
}

std::optional<WallTime> Chores::release_due() {
  std::vector<JobId> due;
  std::optional<WallTime> next;
  write_.database()("SELECT job, until_us FROM held WHERE blockers = 0 ORDER BY until_us LIMIT ?")
      .with(rows_at_once)
      .each([&](const Statement& row) {
        const WallTime until{row.as<core::Duration>(1)};
        if (until <= jobs_.now()) due.push_back(row.as<JobId>(0));
        if (!next && (until > jobs_.now() || due.size() == rows_at_once)) next = until;
      });
  JobIds left = due;
  requeue(lookup_.take_slice(left));
  return left.empty() ? next : jobs_.now();
}

void Chores::requeue(std::vector<JobRecord> jobs) {
  jobs_.take_out(jobs);
  jobs_.enqueue(jobs);
}

void Chores::begin_regrouping() {
  old_streams_.clear();
  write_.database()("SELECT id FROM busy_stream WHERE coalesce(grouping, -1) != ? ORDER BY id")
      .with(write_.grouping())
      .each([&](const Statement& row) {
        old_streams_.push_back({row.as<StreamId>(0), {}, 4});
      });
}

// A job that still has no place goes back where it was, behind the mark.
bool Chores::regroup() {
  std::vector<PageWanted> wanted;
  for (std::size_t rows = 0; rows < rows_at_once && !old_streams_.empty(); old_streams_.pop_front())
    rows += wanted.emplace_back(old_streams_.front()).limit;
  const std::vector<std::vector<feeder::Row>> pages = read_pages(write_.database(), wanted);
  std::vector<JobId> ids;
  for (std::size_t index = 0; index < pages.size(); ++index) {
    const auto& [stream, from, limit] = wanted[index];
    for (const feeder::Row& row : pages[index]) ids.push_back(row.place.job);
    if (pages[index].size() == limit)
      old_streams_.push_back(
          {stream, pages[index].back().place.following(), std::min(2 * limit, rows_at_once)});
  }
  requeue(lookup_.jobs(ids));
  return !old_streams_.empty();
}

std::vector<Chores::Old> Chores::find_old(WallTime ended_before, JobId& after) const {
  std::vector<Old> old;
  write_
      .database()(R"sql(
    SELECT job, max(number), max(verdict) > 0 AND max(coalesce(ended_us, started_us + runtime_us, 0)) < ?
                             AND (SELECT 1 FROM ended WHERE ended.job = attempt.job) IS NULL
    FROM attempt WHERE job > ? GROUP BY job ORDER BY job LIMIT ?)sql")
      .with(ended_before, std::exchange(after, {}), 4 * rows_at_once)
      .each([&](const Statement& row) {
        after = row.as<JobId>(0);
        if (row.as<bool>(2)) old.push_back({after, row.as<int>(1)});
      });
  return old;
}

bool Chores::forget(WallTime ended_before, const std::function<void(JobId, int)>& forgotten) {
  JobId reached = forgotten_to_;
  const std::vector<Old> old = find_old(ended_before, reached);
  forgotten_to_ = std::max(forgotten_to_, reached);
  if (!old.empty()) note_last_job(write_.begin(), last_job_id(write_.database()));
  for (const auto& [job, attempts] : old) {
    write_("DELETE FROM attempt WHERE job = ?").post(job);
    write_("DELETE FROM job WHERE id = ?").post(job);
    forgotten(job, attempts);
  }
  return reached != JobId{} || forget_streams();
}

// The last stream stays, so that no id is given out twice.
bool Chores::forget_streams() {
  const auto end = write_
                       .database()(R"sql(
    SELECT max(id) FROM (SELECT id FROM stream WHERE id > ? AND id < (SELECT max(id) FROM stream) ORDER BY id LIMIT ?) AS next)sql")
                       .with(streams_cleared_to_, 4 * rows_at_once)
                       .number();
  if (!end) {
    forgotten_to_ = {};
    streams_cleared_to_ = {};
    return false;
  }
  write_.delete_empty_streams(streams_cleared_to_, StreamId{*end});
  streams_cleared_to_ = StreamId{*end};
  return true;
}

}  // namespace fairfeed::store
