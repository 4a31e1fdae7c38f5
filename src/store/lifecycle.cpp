#include "store/lifecycle.h"

#include <cassert>

#include <fmt/format.h>

#include "core/limits.h"
#include "job/codec.h"
#include "store/backoff.h"
#include "store/move.h"
#include "store/operations.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t released_at_once = 256;

std::string displaced_by(JobId rival) {
  return fmt::format("job {}, which has the same unique key, stands in for it",
                     static_cast<std::int64_t>(rival));
}

}  // namespace

void Lifecycle::give_ids(std::span<JobRecord> jobs) {
  if (jobs.empty() || jobs[0].id != JobId{}) return;
  Database& database = transaction().begin();
  const std::vector<std::int64_t> ids = database.driver().take_job_ids(database, jobs.size());
  for (std::size_t index = 0; index < jobs.size(); ++index) jobs[index].id = JobId{ids[index]};
}

// A job from a file stores no submit time, because it shares the one in its row of `submission`.
void Lifecycle::insert(std::span<JobRecord> jobs) {
  if (jobs.empty()) return;
  Database& database = transaction().begin();
  give_ids(jobs);
  std::vector<std::pair<std::string, std::string>> encoded;  // each job's labels and details
  encoded.reserve(jobs.size());
  for (JobRecord& job : jobs) {
    assert(job.stream != StreamId{});
    job.submitted = now_;
    encoded.emplace_back(job::encode_labels(job.labels), job::encode_details(job));
  }
  database(op::insert_job).post_each(jobs.size(), [&](std::size_t index) {
    const JobRecord& job = jobs[index];
    const auto& [submission, file, line] = job.origin;
    return std::tuple{job.id,
                      std::string_view{job.user},
                      Bytes{job.command},
                      job.timeout,
                      job.retries,
                      job.priority,
                      job.stream,
                      job.sort,
                      job.cost.millionths(),
                      job.outlook.estimate,
                      unless_empty(job.batch),
                      unless_empty(encoded[index].first),
                      unless_empty(job.key),
                      unless_empty(job.submitter),
                      submission == 0 ? std::optional{now_} : std::nullopt,
                      unless_empty(encoded[index].second),
                      unless_empty(job.name),
                      submission,
                      file,
                      line};
  });
  live_keys_.add(jobs);
  // An application's open transaction may hold one of the keys, so fail quickly instead of waiting for it.
  if (std::ranges::any_of(jobs, [](const JobRecord& job) { return !job.key.empty(); })) database.flush(false);
}

void Lifecycle::locate(std::span<JobRecord> jobs) const {
  for (JobRecord& job : jobs) job.was = {State::arriving, {job.stream, job.place()}};
  transaction()
      .read(op::locate_job)
      .each_of(
          jobs.size(),
          [&](std::size_t index) {
            return std::tuple{jobs[index].stream, -jobs[index].priority, jobs[index].sort, jobs[index].id};
          },
          [&](std::size_t index, const Statement& row) {
            JobRecord& job = jobs[index];
            job.was.state = row.as<State>(0);
            if (row.integer(1) > 0) job.was.blocked_on = job.after;
            job.tries = tries_in(row, 2);
          });
}

std::optional<std::string> Lifecycle::admit(std::span<JobRecord> jobs, Streams streams) {
  const std::map<JobId, JobId> losers = settle_unique_keys(jobs);
  std::vector<JobId> awaited;
  for (const JobRecord& job : jobs) awaited.insert(awaited.end(), job.after.begin(), job.after.end());
  job::sort_ids(awaited);
  std::map<JobId, State> others = lookup_.states(awaited);
  // The tables still show a job that is being retried in its final state.
  for (const JobRecord& job : jobs) {
    if (const auto other = others.find(job.id); other != others.end()) other->second = State::queued;
  }
  if (streams == Streams::to_assign) place_afresh(jobs);

  const auto too_many =
      tables_.mode == Mode::shared ? kinds_.count_in(Kinds::of(jobs)) : std::map<StreamId, std::string>{};
  std::vector<Move> moves;
  moves.reserve(jobs.size());
  for (const JobRecord& job : jobs) {
    Move& move = moves.emplace_back(too_many.contains(job.stream) ? move_of(job, State::failed)
                                                                  : first_move_of(job, others));
    if (too_many.contains(job.stream)) move.reason = "it was refused: " + too_many_kinds(job.user);
    if (losers.contains(job.id))
      (move = move_of(job, State::cancelled)).reason = displaced_by(losers.at(job.id));
    if (job::is_final(move.to)) others[job.id] = move.to;
  }
  park_those_out_of_turn(jobs, moves);
  transition(moves);
  return too_many.empty() ? std::nullopt : std::optional{too_many.begin()->second};
}

// Cancels the waiting jobs that these replace. Returns those of these that must not run, each with its rival.
std::map<JobId, JobId> Lifecycle::settle_unique_keys(std::span<const JobRecord> jobs) {
  live_keys_.note(jobs);
  LiveKeys::Rivals rivals = live_keys_.claim_unique_keys(jobs, tables_.claims);
  std::vector<JobId> ids;
  ids.reserve(rivals.replaced.size());
  for (const auto& [old, fresh] : rivals.replaced) ids.push_back(old);
  for (JobIds left = ids; !left.empty();) {
    std::vector<JobRecord> waiting = take_slice(left, {State::held, State::queued});
    locate(waiting);
    end(waiting, State::cancelled,
        [&](const JobRecord& job) { return displaced_by(rivals.replaced.at(job.id)); });
  }
  return std::move(rivals.losers);
}

// `moves` has the move of each of the jobs. One that is queued already holds its sequence.
void Lifecycle::park_those_out_of_turn(std::span<const JobRecord> jobs, std::span<Move> moves) {
  std::vector<const JobRecord*> ready;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    if (!jobs[index].sequence.empty() && moves[index].to == State::queued &&
        moves[index].from != State::queued)
      ready.push_back(&jobs[index]);
  }
  if (ready.empty()) return;
  const std::set<JobId> parked = live_keys_.take_turns(ready);
  for (Move& move : moves) {
    if (!parked.contains(move.row.place.job)) continue;
    move.to = State::held;
    move.until = parked_until;
  }
}

// An awaited job that has been deleted counts as done only if this job has already had an attempt.
Lifecycle::Move Lifecycle::first_move_of(const JobRecord& job, const std::map<JobId, State>& others) const {
  Move move = move_of(job, State::queued);
  for (const JobId other : job.after) {
    const auto known = others.find(other);
    const bool is_gone = known == others.end();
    const bool may_fail = std::ranges::binary_search(job.after_any, other);
    if (!may_fail && (is_gone ? job.tries.attempts == 0 : known->second > State::done)) {
      const std::string what =
          is_barrier(other) ? "the batch" : fmt::format("job {}", static_cast<std::int64_t>(other));
      move.to = State::failed;
      move.cause = is_gone ? JobId{} : other;
      move.reason = is_gone ? what + ", which it comes after, is no longer kept; submit it anew"
                            : dependencies_.failure_of(other);
      return move;
    }
    if (!is_gone && !job::is_final(known->second)) move.awaited.push_back(other);
  }
  move.until = job.at.value_or(WallTime{});
  if (job.debounce > core::Duration::zero() && !job::is_final(move.from))
    move.until = std::max(move.until, now_ + job.debounce);
  if (!move.awaited.empty() || move.until > now_) move.to = State::held;
  move.comes_after = job.after.size();
  return move;
}

void Lifecycle::enqueue(std::span<JobRecord> jobs) {
  place_afresh(jobs);
  std::vector<Move> moves;
  for (const JobRecord& job : jobs) moves.push_back(move_of(job, State::queued));
  park_those_out_of_turn(jobs, moves);
  transition(moves);
}

void Lifecycle::relabel(std::span<JobRecord> jobs) {
  for (JobRecord& job : jobs) {
    if (relabel_ && relabel_(job))
      transaction().write(op::set_job_labels).post(job.id, job::encode_labels(job.labels));
  }
}

void Lifecycle::stage(std::span<const JobRecord> jobs) {
  std::vector<Move> moves;
  for (const JobRecord& job : jobs) moves.push_back(move_of(job, State::staged));
  transition(moves);
}

void Lifecycle::discard(std::span<const JobRecord> jobs) {
  std::vector<Move> moves;
  for (const JobRecord& job : jobs) moves.push_back(move_of(job, State::absent));
  transition(moves);
}

void Lifecycle::end(std::span<const JobRecord> jobs, State state,
                    const std::function<std::string(const JobRecord&)>& reason_for) {
  live_keys_.note(jobs);
  std::vector<Move> moves;
  for (const JobRecord& job : jobs) moves.emplace_back(move_of(job, state)).reason = reason_for(job);
  transition(moves);
}

void Lifecycle::fail_with(std::span<const JobRecord> jobs, const std::map<JobId, JobId>& causes) {
  std::map<JobId, std::string> reasons;
  std::vector<Move> moves;
  for (const JobRecord& job : jobs) {
    Move& move = moves.emplace_back(move_of(job, State::failed));
    move.cause = causes.at(job.id);
    if (!reasons.contains(move.cause)) reasons[move.cause] = dependencies_.failure_of(move.cause);
    move.reason = reasons[move.cause];
  }
  transition(moves);
}

void Lifecycle::start(std::span<const feeder::Row> claims, std::span<const std::string> holders) {
  std::vector<Move> moves;
  moves.reserve(claims.size());
  for (const feeder::Row& row : claims) {
    moves.push_back({.row = row,
                     .from = State::queued,
                     .position = {row.stream, row.place},
                     .to = State::running,
                     .holder = holders.empty() ? std::string_view{} : holders[moves.size()]});
  }
  transition(moves);
}

void Lifecycle::finish(std::span<const feeder::Result> results, core::Duration backoff) {
  std::vector<Move> moves;
  moves.reserve(results.size());
  for (const auto& [row, outcome, verdict, user] : results) {
    Move& move = moves.emplace_back(
        Move{.user = user, .row = row, .from = State::running, .to = State::queued, .outcome = &outcome});
    const Claim* claim = tables_.claims.find(outcome.job);
    if (claim != nullptr && claim->cancelled && verdict != job::Verdict::done) {
      move.to = State::cancelled;
    } else if (verdict != job::Verdict::again) {
      move.to = job::state_after(verdict);
    }
  }
  requeue(results, moves, backoff);
  transition(moves);
}

// Completes the moves of the jobs that run again. Each is placed afresh, because its priority, its labels or
// the policy may have changed while it ran. One that a debounced job replaced is cancelled instead, so that
// old arguments never run after new ones.
void Lifecycle::requeue(std::span<const feeder::Result> results, std::span<Move> moves,
                        core::Duration backoff) {
  std::vector<std::size_t> again;
  std::vector<JobId> ids;
  for (std::size_t index = 0; index < moves.size(); ++index) {
    if (moves[index].to == State::queued) ids.push_back(results[again.emplace_back(index)].outcome.job);
  }
  std::vector<JobRecord> jobs = lookup_.jobs(ids);
  for (std::size_t index = 0; index < again.size(); ++index) {
    JobRecord& job = jobs.at(index);
    const job::Outcome& outcome = results[again[index]].outcome;
    if (outcome.ending == job::Ending::preempted) ++job.stops;
    if (outcome.has_outlasted_its_worker) job.outlasted = std::max(job.outlasted, outcome.runtime);
    if (outcome.ending == job::Ending::preempted || outcome.has_outlasted_its_worker)
      transaction().write("UPDATE job SET details = $2 WHERE id = $1").post(job.id, job::encode_details(job));
  }
  const std::set<JobId> replaced = live_keys_.replaced_among(jobs);
  place_afresh(jobs);
  for (std::size_t index = 0; index < again.size(); ++index) {
    Move& move = moves[again[index]];
    if (replaced.contains(jobs[index].id)) {
      move.to = State::cancelled;
      move.reason = "a later job, which has the same unique key, stands in for it";
      continue;
    }
    jobs[index].tries = move.row.tries;
    move.row = jobs[index].row();
    move.until = now_ + pause_after(results[again[index]], jobs[index].backoff, backoff);
    if (move.until > now_) move.to = State::held;
  }
}

void Lifecycle::release_due() {
  std::vector<JobId> due;
  std::optional<WallTime> next;
  transaction()
      .read("SELECT job, until_us FROM held WHERE blockers = 0 ORDER BY until_us LIMIT $1")
      .with(released_at_once)
      .each([&](const Statement& row) {
        const WallTime until{row.as<core::Duration>(1)};
        if (until <= now_) due.push_back(row.as<JobId>(0));
        if (!next && (until > now_ || due.size() == released_at_once)) next = until;
      });
  JobIds left = due;
  std::vector<JobRecord> jobs = lookup_.take_slice(left);
  locate(jobs);
  enqueue(jobs);
  next_release_ = left.empty() ? next : now_;
}

std::vector<JobRecord> Lifecycle::cancel(JobIds& ids, const std::string& reason) {
  std::vector<JobRecord> jobs = take_slice(ids, {State::held, State::queued, State::running});
  std::erase_if(jobs, [&](const JobRecord& job) {
    return job.was.state == State::running && lookup_.claim(job.id)->cancelled;
  });
  const auto running = std::stable_partition(
      jobs.begin(), jobs.end(), [](const JobRecord& job) { return job.was.state != State::running; });
  const std::span waiting{jobs.begin(), running};
  locate(waiting);
  end(waiting, State::cancelled, [&](const JobRecord&) { return reason; });
  for (const JobRecord& job : std::span{running, jobs.end()}) tables_.claims.cancel(job.id);
  return jobs;
}

std::vector<JobRecord> Lifecycle::boost(JobIds& ids, std::int64_t priority) {
  std::vector<JobRecord> jobs = take_slice(ids, {State::held, State::queued, State::running});
  const std::span queued{jobs.begin(),
                         std::stable_partition(jobs.begin(), jobs.end(), [](const JobRecord& job) {
                           return job.was.state == State::queued;
                         })};
  locate(queued);
  for (JobRecord& job : jobs)
    transaction().write(op::set_job_position).post(job.id, job.stream, job.priority = priority, job.sort);
  transaction().database().flush();  // since placing them afresh may update the same rows
  enqueue(queued);
  return jobs;
}

// Each job gets all its retries back, and its attempt numbers continue. A job that was submitted through SQL
// and never got a stream may have been refused, so it returns to `arriving` to be checked again.
Lifecycle::Retried Lifecycle::retry(JobIds& ids, bool also_cancelled) {
  std::vector<JobRecord> jobs =
      take_slice(ids, {State::failed, also_cancelled ? State::cancelled : State::failed});
  std::map<JobId, std::vector<AttemptRecord>> attempts = lookup_.attempts(ids_of(jobs));
  for (JobRecord& job : jobs) {
    for (const AttemptRecord& attempt : attempts[job.id]) {
      if (attempt.outcome.ending != job::Ending::withdrawn) job.tries.attempts = attempt.outcome.attempt;
    }
  }
  live_keys_.add(jobs);
  const auto unchecked = std::stable_partition(jobs.begin(), jobs.end(),
                                               [](const JobRecord& job) { return job.stream != StreamId{}; });
  std::vector<Move> moves;
  for (const JobRecord& job : std::span{unchecked, jobs.end()})
    moves.push_back(move_of(job, State::arriving));
  transition(moves);
  std::optional<std::string> user = admit({jobs.begin(), unchecked});
  return {std::move(jobs), std::move(user)};
}

Lifecycle::Move Lifecycle::move_of(const JobRecord& job, State to) {
  return {job.user, job.row(), job.was.state, job.was.position, job.was.blocked_on, to};
}

std::vector<JobRecord> Lifecycle::take_slice(JobIds& ids, std::initializer_list<State> wanted) const {
  const std::map<JobId, State> states = lookup_.states(ids);
  std::vector<JobId> found;
  std::ranges::copy_if(ids, std::back_inserter(found), [&](JobId id) {
    return states.contains(id) && std::ranges::find(wanted, states.at(id)) != wanted.end();
  });
  JobIds left = found;
  std::vector<JobRecord> jobs = lookup_.take_slice(left);
  for (JobRecord& job : jobs) job.was.state = states.at(job.id);
  ids = {left.empty() ? ids.end() : std::ranges::find(ids, left.front()), ids.end()};
  return jobs;
}

// Reassigns streams and updates the rows in `job`, which must always hold each job's key in `waiting`.
void Lifecycle::place_afresh(std::span<JobRecord> jobs) {
  if (jobs.empty()) return;
  relabel(jobs);
  std::vector<std::optional<Placement>> placements;
  std::vector<std::pair<StreamId, std::int64_t>> before;
  for (const JobRecord& job : jobs) {
    placements.push_back(place_(job));
    before.emplace_back(job.stream, job.sort);
  }
  tables_.streams.assign(jobs, placements);
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const JobRecord& job = jobs[index];
    if (before[index] != std::pair{job.stream, job.sort})
      transaction().write(op::set_job_position).post(job.id, job.stream, job.priority, job.sort);
  }
}

}  // namespace fairfeed::store
