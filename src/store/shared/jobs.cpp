#include "store/shared/jobs.h"

#include <algorithm>

#include <fmt/core.h>

#include "store/ids.h"
#include "store/lines.h"

namespace fairfeed::store {

using feeder::Verdict;

std::vector<JobId> ids_of(std::span<const JobRecord> jobs) {
  std::vector<JobId> ids;
  ids.reserve(jobs.size());
  for (const JobRecord& job : jobs) ids.push_back(job.id);
  return ids;
}

void Jobs::insert(std::span<JobRecord> jobs, std::span<const std::optional<Placed>> placings) {
  if (jobs.empty()) return;
  const std::vector<JobId> ids = take_job_ids(write_.begin(), jobs.size());
  write_.assign(jobs, placings);
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    JobRecord& job = jobs[index];
    job.id = ids[index];
    job.submitted = now_;
    const std::string labels = job.labels.empty() ? "" : encode_labels(job.labels);
    write_(R"sql(
      INSERT INTO job (id, user, command, timeout_us, retries, priority, stream, sort, cost, estimate_us, batch, labels, key,
                       submitter, submitted_us, details, submission, file, line)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0))sql")
        .post(job.id, job.user, Bytes{job.command}, job.timeout, job.retries, job.priority, job.stream,
              job.sort, job.cost.millionths(), job.estimate, unless_empty(job.batch), unless_empty(labels),
              unless_empty(job.key), job.submitter, now_, encode_details(job));
  }

  // An application's open transaction may have one of the keys.
  if (std::ranges::any_of(jobs, [](const JobRecord& job) { return !job.key.empty(); }))
    write_.database().settle(false);
}

std::optional<std::string> Jobs::admit(std::vector<JobRecord> jobs, bool placed) {
  std::vector<JobId> awaited;
  for (const JobRecord& job : jobs) awaited.insert(awaited.end(), job.after.begin(), job.after.end());
  std::ranges::sort(awaited);
  awaited.erase(std::unique(awaited.begin(), awaited.end()), awaited.end());
  std::map<JobId, State> others = lookup_.states(awaited);
  if (!placed) place_afresh(jobs);
  const std::map<StreamId, std::string> too_many = kinds_.count_in(Kinds::of(jobs));

  std::optional<std::string> over_the_limit;
  for (const JobRecord& job : jobs) {
    ++write_.tallies().add_to(job.user).unfinished;
    if (too_many.contains(job.stream)) {
      end(job, Verdict::failed, "it was refused: " + too_many_kinds(job.user));
      others[job.id] = State::failed;
      over_the_limit = job.user;
    } else if (!wait_for_others(job, others)) {
      line_up(job);
    }
  }
  return over_the_limit;
}

// True if it is held, or has failed. Of a job that is no longer kept, all that is known is that it succeeded
// if this one has run.
bool Jobs::wait_for_others(const JobRecord& job, std::map<JobId, State>& others) {
  std::vector<JobId> awaited;
  for (const JobId other : job.after) {
    const auto known = others.find(other);
    const bool is_gone = known == others.end();
    if (is_gone ? job.tries.attempts == 0 : known->second > State::done) {
      end(job, Verdict::failed,
          fmt::format("job {}, which it comes after, {}", static_cast<std::int64_t>(other),
                      is_gone ? "is no longer kept; submit it anew" : "did not succeed"));
      others[job.id] = State::failed;
      return true;
    }
    if (!is_gone && known->second != State::done) awaited.push_back(other);
  }
  if (awaited.empty() && job.at.value_or(now_) <= now_) return false;
  hold(job.id, job.stream, job.at.value_or(WallTime{}), dependencies_.add(job, awaited), job.tries);
  return true;
}

void Jobs::hold(JobId job, StreamId stream, WallTime until, std::int64_t blockers, feeder::Tries tries) {
  if (blockers == 0) earliest_hold_ = std::min(earliest_hold_.value_or(until), until);
  write_("INSERT INTO held VALUES (?, ?, ?, ?, ?, ?, ?)")
      .post(job, until, blockers, tries.attempts, tries.failures, tries.losses, stream);
}

void Jobs::enqueue(std::span<JobRecord> jobs) {
  place_afresh(jobs);
  for (const JobRecord& job : jobs) line_up(job);
}

// The job's own row says where it is in `waiting`.
void Jobs::place_afresh(std::span<JobRecord> jobs) {
  if (jobs.empty()) return;
  std::vector<std::optional<Placed>> placings;
  std::vector<std::pair<StreamId, std::int64_t>> before;
  for (const JobRecord& job : jobs) {
    placings.push_back(place_(job));
    before.emplace_back(job.stream, job.sort);
  }
  write_.assign(jobs, placings);
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const JobRecord& job = jobs[index];
    if (before[index] != std::pair{job.stream, job.sort})
      write_("UPDATE job SET stream = ?, sort = ? WHERE id = ?").post(job.stream, job.sort, job.id);
  }
}

void Jobs::line_up(const JobRecord& job) {
  join_line(write_.begin(), {job.stream, job.place(), job.cost, job.estimate, job.tries});
  write_.joined(job.stream, job.place());
}

void Jobs::take_out(std::span<JobRecord> jobs) {
  if (jobs.empty()) return;
  enum class Table : std::uint8_t { arrival, waiting, held, held_and_dependency };
  std::vector<Table> tables(jobs.size());
  write_(R"sql(
    SELECT 1, attempts, failures, losses FROM waiting WHERE stream = ?1 AND rank = ?2 AND sort = ?3 AND job = ?4
    UNION ALL SELECT CASE WHEN blockers = 0 THEN 2 ELSE 3 END, attempts, failures, losses FROM held WHERE job = ?4)sql")
      .each_of(
          jobs.size(),
          [&](std::size_t index) {
            return std::tuple{jobs[index].stream, -jobs[index].priority, jobs[index].sort, jobs[index].id};
          },
          [&](std::size_t index, const Statement& row) {
            tables[index] = row.as<Table>(0);
            jobs[index].tries = tries_in(row, 1);
          });
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const JobRecord& job = jobs[index];
    if (tables[index] == Table::waiting) {
      leave_line(write_.database(), job.stream, job.place());
      write_.changed(job.stream);
    } else if (tables[index] >= Table::held) {
      write_("DELETE FROM held WHERE job = ?").post(job.id);
      if (tables[index] == Table::held_and_dependency) dependencies_.remove(job);
    } else {
      write_("DELETE FROM arrival WHERE job = ?").post_one(job.id);
      ++write_.tallies().add_to(job.user).unfinished;
    }
  }
}

void Jobs::record(const std::string& user, const feeder::Report& report, Verdict verdict) {
  store_attempts(write_.begin(), std::array{Attempt{report, verdict, now_}});
  Tally& tally = write_.tallies().add_to(user);
  tally.ran += report.started ? 1 : 0;
  tally.service += report.runtime;
  if (verdict == Verdict::again) return;
  --tally.unfinished;
  if (verdict == Verdict::done) ++tally.done;
  if (verdict == Verdict::failed) ++tally.failed;
  if (verdict == Verdict::cancelled) ++tally.cancelled;
  any_ended_ = dependencies_.note_end(report.job) || any_ended_;
}

void Jobs::end(const JobRecord& job, Verdict verdict, std::string reason) {
  record(job.user,
         {.job = job.id,
          .attempt = job.tries.attempts + 1,
          .ending = feeder::Ending::withdrawn,
          .reason = std::move(reason)},
         verdict);
}

std::vector<JobRecord> Jobs::cancel(JobIds& ids, const std::string& reason) {
  Slice slice = take_slice(ids, {State::held, State::queued, State::running});
  std::vector<JobRecord> changed;
  std::vector<JobRecord> running;
  for (JobRecord& job : slice.jobs)
    (slice.states.at(job.id) == State::running ? running : changed).push_back(std::move(job));
  take_out(changed);
  for (const JobRecord& job : changed) end(job, Verdict::cancelled, reason);
  for (JobRecord& job : running) {
    if (lookup_.claim(job.id)->cancelled) continue;
    write_.begin();
    write_.claims().cancel(job.id);
    changed.push_back(std::move(job));
  }
  return changed;
}

std::vector<JobRecord> Jobs::boost(JobIds& ids, std::int64_t priority) {
  Slice slice = take_slice(ids, {State::held, State::queued, State::running});
  const auto is_queued = [&](const JobRecord& job) { return slice.states.at(job.id) == State::queued; };
  const std::span queued{slice.jobs.begin(),
                         std::stable_partition(slice.jobs.begin(), slice.jobs.end(), is_queued)};
  take_out(queued);
  for (JobRecord& job : slice.jobs)
    write_("UPDATE job SET priority = ? WHERE id = ?").post(job.priority = priority, job.id);
  enqueue(queued);
  return std::move(slice.jobs);
}

// Each has all its retries again, and its attempts are numbered on. One from SQL that has never been in a
// stream may not have been let in, and so arrives again.
Jobs::Retried Jobs::retry(JobIds& ids, bool also_cancelled) {
  Slice slice = take_slice(ids, {State::failed, also_cancelled ? State::cancelled : State::failed});
  std::vector<JobRecord>& changed = slice.jobs;
  const std::vector<JobId> again = ids_of(changed);
  for (const JobId id : again)
    write_("DELETE FROM attempt WHERE job = ? AND ending = ?").post(id, feeder::Ending::withdrawn);
  for (const JobId id : again)
    write_("UPDATE attempt SET verdict = 0 WHERE job = ? AND verdict != 0").post(id);
  write_("SELECT max(number) FROM attempt WHERE job = ?")
      .each_of(again, [&](std::size_t index, const Statement& row) {
        JobRecord& job = changed[index];
        job.tries = {.attempts = row.as<int>(0)};
        Tally& tally = write_.tallies().add_to(job.user);
        --(slice.states.at(job.id) == State::failed ? tally.failed : tally.cancelled);
      });
  std::vector<JobRecord> known;
  for (const JobRecord& job : changed) {
    if (job.stream != StreamId{}) {
      known.push_back(job);
    } else {
      write_("INSERT INTO arrival (job) VALUES (?)").post(job.id);
    }
  }
  return {std::move(changed), admit(std::move(known))};
}

Jobs::Slice Jobs::take_slice(JobIds& ids, std::initializer_list<State> wanted) {
  Slice slice{{}, lookup_.states(ids)};
  std::vector<JobId> found;
  std::ranges::copy_if(ids, std::back_inserter(found), [&](JobId id) {
    return slice.states.contains(id) && std::ranges::find(wanted, slice.states.at(id)) != wanted.end();
  });
  JobIds left = found;
  slice.jobs = lookup_.take_slice(left);
  ids = {left.empty() ? ids.end() : std::ranges::find(ids, left.front()), ids.end()};
  return slice;
}

}  // namespace fairfeed::store
