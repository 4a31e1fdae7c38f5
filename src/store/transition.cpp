// What a change of state does to each table.
#include <cassert>

#include "store/deferred_entries.h"
#include "store/move.h"
#include "store/operations.h"

namespace fairfeed::store {
namespace {

[[maybe_unused]] bool is_allowed(State from, State to) {
  if (from == State::done) return false;
  if (to == State::staged) return from == State::absent;
  if (to == State::absent) return from == State::staged;
  if (to == State::arriving) return job::is_final(from);
  if (to == State::running) return from == State::queued;
  return to != State::done || from == State::running;
}

}  // namespace

// This goes through the moves once for each table, so that PostgreSQL runs each operation only once.
void Lifecycle::transition(std::span<const Move> moves) {
  if (moves.empty()) return;
  const bool defers = deferred_.is_enabled() &&
                      (defers_everything() || moves.size() >= least_deferred_ || deferred_.has_entries());
  leave(moves, defers);
  for (const Move& move : moves) record_attempt(move, defers);
  enter(moves);

  std::vector<job::Event> events;
  events.reserve(moves.size());
  for (const Move& move : moves) {
    assert(is_allowed(move.from, move.to));
    assert((move.from == State::running) == (move.outcome != nullptr));
    if (move.from == move.to && !job::is_final(move.to)) continue;
    const bool ran = move.outcome != nullptr && move.outcome->started;
    events.push_back({0, move.row.place.job, move.from, move.to, move.user,
                      ran ? std::optional{move.outcome->runtime} : std::nullopt, move.reason});
  }
  tables_.tallies.count(events);
  tables_.events.record(events, now_);
}

void Lifecycle::leave(std::span<const Move> moves, bool defers) {
  std::vector<Position> positions;
  std::vector<JobId> retried;
  for (const Move& move : moves) {
    const JobId job = move.row.place.job;
    if (defers && move.to == State::running) {
      deferred_.note_start(move.row, now_);
    } else if (defers_everything()) {
      assert(move.from == State::running || move.from == State::absent);
    } else if (move.from == State::queued) {
      positions.push_back(move.position);
      if (move.to != State::running) tables_.streams.note_changed(move.position.stream);
    } else if (move.from == State::running) {
      tables_.claims.remove(job, move.outcome->attempt);
    } else if (move.from == State::held) {
      transaction().write(op::release_job).post(job);
      dependencies_.remove(job, move.blocked_on);
    } else if (move.from == State::arriving) {
      transaction().write(op::delete_arrival).post_one(job);
    } else if (job::is_final(move.from)) {
      retried.push_back(job);
    }
  }
  tables_.lines->leave(positions);
  // A retried job keeps its attempts, with the final verdict negated; the events still say how it had ended.
  // The placeholder row of a job that ended without running is deleted, as the next attempt needs its number.
  for (const JobId job : retried) transaction().write(op::delete_unstarted_attempt).post(job);
  for (const JobId job : retried) transaction().write(op::overturn_verdict).post(job);
  casualties_.note_retries(retried);
}

// A job's final state is the verdict of its last row in `attempt`, so one that ends without running gets a
// row too.
void Lifecycle::record_attempt(const Move& move, bool defers) {
  const job::Verdict verdict = job::verdict_for(move.to);
  if (move.outcome == nullptr) {
    if (verdict == job::Verdict::again) return;
    store_attempt(transaction().begin(),
                  {.job = move.row.place.job,
                   .attempt = move.row.tries.attempts + 1,
                   .ending = job::Ending::withdrawn,
                   .reason = move.reason},
                  verdict, now_);
    return;
  }
  const job::Outcome& outcome = *move.outcome;
  if (defers_everything()) return deferred_.note_end(outcome, verdict, now_);
  const bool is_withdrawn = outcome.ending == job::Ending::withdrawn;
  if (is_withdrawn && verdict == job::Verdict::again) return;
  if (defers && !is_withdrawn && outcome.reason.empty()) {  // the journal has no place for a reason
    deferred_.note_end(outcome, verdict, now_);
  } else {
    store_attempt(transaction().begin(), outcome, verdict, now_);
  }
  if (outcome.result && verdict == job::Verdict::done)
    tables_.results.append({outcome.job, outcome.attempt}, 0, *outcome.result, 0);
}

void Lifecycle::enter(std::span<const Move> moves) {
  std::vector<JobId> ended;
  std::vector<JobId> discarded;
  std::set<JobId> barriers;
  for (const Move& move : moves) {
    const auto& [stream, place, cost, estimate, tries, likeness, size] = move.row;
    if (move.to == State::queued) {
      if (defers_everything()) fold();
      deferred_.use_line({stream, place}, [&] { tables_.lines->join(move.row); });
      tables_.streams.note_joined(stream, place);
    } else if (move.to == State::running) {
      if (!defers_everything()) tables_.claims.add({place.job, tries, std::string{move.holder}, now_});
    } else if (move.to == State::held) {
      assert(!defers_everything());
      const std::int64_t blockers = dependencies_.add(place.job, move.awaited, move.comes_after);
      transaction()
          .write(op::hold_job)
          .post(place.job, move.until, blockers, tries.attempts, tries.failures, tries.losses, stream);
      std::ranges::copy_if(move.awaited, std::inserter(barriers, barriers.end()), is_barrier);
      if (blockers == 0) next_release_ = std::min(next_release_.value_or(move.until), move.until);
    } else if (move.to == State::arriving) {
      transaction().write("INSERT INTO arrival (job) VALUES ($1)").post(place.job);
    } else if (job::is_final(move.to)) {
      ended.push_back(place.job);
      if (move.cause != JobId{}) casualties_.add({place.job, move.cause});
    } else if (move.to == State::absent) {
      discarded.push_back(place.job);
    }
  }
  for (const JobIds gone : {JobIds{ended}, JobIds{discarded}}) {
    if (tables_.mode == Mode::shared && live_keys_.remove(gone)) release_soon();
  }
  dependencies_.note_ends(ended);
  for (const JobId barrier : barriers) barriers_.wake(barrier);
}

void Lifecycle::defer_writes() {
  assert(tables_.claims.all().empty());
  assert(tables_.mode == Mode::run);
  if (!deferred_.is_enabled() && !lookup_.has_held() && casualties_.find_due().empty()) deferred_.enable();
}

void Lifecycle::fold() {
  if (deferred_.is_enabled()) deferred_.fold();
}

}  // namespace fairfeed::store
