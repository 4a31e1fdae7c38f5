#include "store/sqlite/shared/jobs.h"

#include <fmt/core.h>

namespace fairfeed::store {
namespace {

using feeder::Verdict;

std::optional<std::string_view> unless_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional{text};
}

}  // namespace

JobId Jobs::next_id() const {
  return JobId{1 + write_
                       .database()(R"sql(
    SELECT max(coalesce((SELECT max(id) FROM job), 0), coalesce((SELECT value + 0 FROM setting WHERE name = 'last_job'), 0)))sql")
                       .with()
                       .number()
                       .value_or(0)};
}

void Jobs::insert(JobRecord& job, const Placed& placed) {
  job.submitted = now_;
  job.stream = write_.stream_for(job.user, placed);
  job.sort = placed.sort;
  const std::string labels = job.labels.empty() ? "" : encode_labels(job.labels);
  write_(R"sql(
    INSERT INTO job (id, user, command, timeout_us, retries, priority, stream, sort, cost, estimate_us, batch, labels, key,
                     submitter, submitted_us, details, submission, file, line)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0))sql")
      .run(job.id, job.user, job.command, job.timeout, job.retries, job.priority, job.stream, job.sort,
           placed.cost.millionths(), placed.estimate, unless_empty(job.batch), unless_empty(labels),
           unless_empty(job.key), job.submitter, now_, encode_details(job));
}

// Of a job that is no longer kept, all that is known is that it succeeded if this one has run.
void Jobs::admit(const JobRecord& job, feeder::Tries tries, const Placed* placed) {
  ++write_.tally_of(job.user).unfinished;
  std::vector<JobId> awaited;
  for (const JobId other : job.after) {
    if (tries.attempts == 0 && !lookup_.matches(other, {})) {
      return end(job, tries, Verdict::failed,
                 fmt::format("job {}, which it comes after, is no longer kept; submit it anew",
                             static_cast<std::int64_t>(other)));
    }
    const State state = lookup_.matches(other, {}) ? lookup_.state(other) : State::done;
    if (state > State::done) {
      return end(
          job, tries, Verdict::failed,
          fmt::format("job {}, which it comes after, did not succeed", static_cast<std::int64_t>(other)));
    }
    if (state != State::done) awaited.push_back(other);
  }
  for (const JobId other : awaited) write_("INSERT INTO dependency VALUES (?, ?)").run(other, job.id);
  if (awaited.empty() && job.at.value_or(now_) <= now_) return enqueue(job, tries, placed);
  hold(job.id, job.at.value_or(WallTime{}), std::ssize(awaited), tries);
}

void Jobs::hold(JobId job, WallTime until, std::int64_t blockers, feeder::Tries tries) {
  stirred_ = true;
  write_("INSERT INTO held VALUES (?, ?, ?, ?, ?, ?)")
      .run(job, until, blockers, tries.attempts, tries.failures, tries.losses);
}

// The job's own row says where it is in `waiting`.
void Jobs::enqueue(const JobRecord& job, feeder::Tries tries, const Placed* placed) {
  const std::optional<Placed> fresh = placed != nullptr ? std::nullopt : place_(job);
  const StreamId stream = placed != nullptr ? job.stream : write_.stream_for(job.user, fresh);
  const Placing nowhere;
  const Placing& at = placed != nullptr ? *placed : (fresh ? *fresh : nowhere);
  if (stream != job.stream || at.sort != job.sort)
    write_("UPDATE job SET stream = ?, sort = ? WHERE id = ?").run(stream, at.sort, job.id);
  write_("INSERT INTO waiting VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")
      .run(stream, -job.priority, at.sort, job.id, at.cost.millionths(), at.estimate, tries.attempts,
           tries.failures, tries.losses);
  write_.joined(stream, {job.priority, job.id, at.sort});
}

feeder::Tries Jobs::take_out(const JobRecord& job) {
  feeder::Tries tries;
  const auto keep = [&](const Statement& row) { tries = {row.as<int>(0), row.as<int>(1), row.as<int>(2)}; };
  if (write_("SELECT attempts, failures, losses FROM waiting WHERE (stream, rank, sort, job) = (?, ?, ?, ?)")
          .with(job.stream, -job.priority, job.sort, job.id)
          .first(keep)) {
    write_("DELETE FROM waiting WHERE (stream, rank, sort, job) = (?, ?, ?, ?)")
        .run(job.stream, -job.priority, job.sort, job.id);
    write_.changed(job.stream);
    return tries;
  }
  write_("SELECT attempts, failures, losses FROM held WHERE job = ?").with(job.id).first(keep);
  write_("DELETE FROM held WHERE job = ?").run(job.id);
  for (const JobId other : job.after)
    write_("DELETE FROM dependency WHERE after = ? AND job = ?").run(other, job.id);
  return tries;
}

void Jobs::record(const std::string& user, const feeder::Report& report, Verdict verdict) {
  write_("INSERT INTO attempt VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")
      .run(report.job, report.attempt, verdict, report.ending, report.code, report.started, report.runtime,
           now_, unless_empty(report.reason));
  Tally& tally = write_.tally_of(user);
  tally.ran += report.started ? 1 : 0;
  tally.service += report.runtime;
  if (verdict == Verdict::again) return;
  --tally.unfinished;
  if (verdict == Verdict::done) ++tally.done;
  if (verdict == Verdict::failed) ++tally.failed;
  if (verdict == Verdict::cancelled) ++tally.cancelled;
  if (!write_("SELECT 1 FROM dependency WHERE after = ?").with(report.job).number()) return;
  write_("INSERT OR IGNORE INTO ended VALUES (?)").run(report.job);
  stirred_ = true;
}

void Jobs::end(const JobRecord& job, feeder::Tries tries, Verdict verdict, std::string reason) {
  record(job.user,
         {.job = job.id,
          .attempt = tries.attempts + 1,
          .ending = feeder::Ending::withdrawn,
          .reason = std::move(reason)},
         verdict);
}

bool Jobs::cancel(const JobRecord& job, const std::string& reason) {
  const State state = lookup_.state(job.id);
  if (state == State::running)
    return write_("UPDATE claim SET cancelled = 1 WHERE job = ? AND NOT cancelled").run(job.id) > 0;
  if (state != State::queued && state != State::held) return false;
  end(job, take_out(job), Verdict::cancelled, reason);
  return true;
}

bool Jobs::boost(JobRecord job, std::int64_t priority) {
  const State state = lookup_.state(job.id);
  if (state == State::staged || is_final(state)) return false;
  const feeder::Tries tries = state == State::queued ? take_out(job) : feeder::Tries{};
  write_("UPDATE job SET priority = ? WHERE id = ?").run(job.priority = priority, job.id);
  if (state == State::queued) enqueue(job, tries);
  return true;
}

// It has all its retries again, and its attempts are numbered on.
bool Jobs::retry(const JobRecord& job) {
  const State state = lookup_.state(job.id);
  if (state != State::failed && state != State::cancelled) return false;
  --(state == State::failed ? write_.tally_of(job.user).failed : write_.tally_of(job.user).cancelled);
  write_("DELETE FROM attempt WHERE job = ? AND ending = ?").run(job.id, feeder::Ending::withdrawn);
  write_("UPDATE attempt SET verdict = 0 WHERE job = ? AND verdict != 0").run(job.id);
  admit(job,
        {.attempts = static_cast<int>(
             write_("SELECT max(number) FROM attempt WHERE job = ?").with(job.id).number().value_or(0))});
  return true;
}

}  // namespace fairfeed::store
