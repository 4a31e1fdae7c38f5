#include "api/frontend.h"

#include <algorithm>
#include <cassert>

#include "api/routes.h"

namespace fairfeed::api {
namespace {

using namespace std::chrono_literals;

// A turn serves quick requests up to this many bytes, about 10 ms of work, before it commits and replies.
constexpr std::size_t bytes_in_a_turn = 64'000;
constexpr std::size_t bytes_of_a_request = 500;
constexpr Duration slow_time_in_a_turn = 5ms;
constexpr int slow_requests_in_a_turn = 4;

// After a turn this long, maintenance and slow requests pause briefly. A new caller needs three turns to
// connect, send and commit, and the pause keeps all but one of those short.
constexpr Duration long_turn = 10ms;

// While the commit of this many jobs is in flight, the next turn is worth beginning. A smaller commit is
// mostly a wait for the disk, so the next turn lets requests gather until it ends.
constexpr std::uint64_t jobs_in_a_large_turn = 100;
// After this long the next turn waits for the commit itself, which notices a database that has gone silent.
constexpr Duration commit_patience = 50ms;

bool only_reads(const Pending& pending) {
  return pending.route != nullptr && pending.route->effect <= Effect::scans;
}

// Returns the reply for a request that failed because of a database error.
Reply reply_after(store::DatabaseError::Kind kind, const std::string& cause, const Pending& pending) {
  using enum store::DatabaseError::Kind;
  if (pending.if_cut_short) return *pending.if_cut_short;
  if (kind == damaged) return reply_to(Refusal(Fault::unavailable, cause));
  if (kind == lost) {
    return reply_to(
        Refusal(Fault::no_answer,
                "the database went away, so the request may or may not have taken effect: " + cause));
  }
  if (kind == contended) {
    return reply_to(
        Refusal(Fault::unavailable,
                "another transaction is storing a job with one of these keys, so nothing was stored; try "
                "again"));
  }
  if (only_reads(pending)) return reply_to(Refusal(Fault::unavailable, "the queue cannot be read: " + cause));
  return reply_to(
      Refusal(Fault::unavailable, "the queue cannot be written, so nothing was stored: " + cause));
}

Caller caller_in(const std::optional<store::Session>& session, const std::string& hash) {
  if (!session)
    throw Refusal(
        Fault::unknown_caller,
        "this token is unknown, or has been revoked; ask an admin for one from `fairfeed token create`");
  return {.id = session->caller,
          .name = session->name,
          .role = session->role,
          .any_user = session->any_user,
          .token_hash = hash,
          .pass = session->is_link ? queue::Pass::link : queue::Pass::session,
          .until = session->until};
}

}  // namespace

Caller Frontend::local_caller(const std::string& account) const {
  const bool admin = account == service_.options().owner || account == "root";
  return {.id = "account " + account,
          .name = account,
          .role = admin ? Role::admin : Role::user,
          .account = account,
          .is_local = true};
}

Caller Frontend::caller_with(const std::string& token_hash) const {
  const std::optional<store::Token> known = records_.tokens.find(token_hash);
  if (!known) return caller_in(records_.sessions.find(token_hash), token_hash);
  return {.id = queue::caller_id(known->id),
          .name = known->user,
          .role = known->role,
          .account = known->account,
          .any_user = known->any_user,
          .token_hash = token_hash};
}

void Frontend::accept(Request request, Answer answer) {
  inboxes_.add({std::move(request), std::move(answer)});
}

std::string_view Frontend::unreadiness() const {
  if (service_.feeder() == nullptr) return "the queue cannot be written";
  return service_.dispatcher().is_draining() ? "stopping" : "";
}

void Frontend::turn(queue::Now now) {
  service_.set_time(now);
  store::Transaction& transaction = service_.transaction();
  const bool is_committing = transaction.database().poll_commit();
  if (is_committing && awaits_commit()) return;
  std::optional<store::DatabaseError> failure;
  const std::uint64_t progress = service_.dispatcher().progress();
  const bool is_rested = now.steady >= rest_until_;
  try {
    if (!is_committing) transaction.finish_commit();
    wake_parked();
    if (service_.lacks_leases()) service_.turn(false);
    serve_quick();
    if (is_rested) serve_slow();
    if (is_rested) delete_old_receipts();
    service_.turn(is_rested);
  } catch (const std::runtime_error& error) {
    service_.fail(error);
    failure.emplace(error.what(), store::kind_of(error));
  }
  const Time end = read_stopwatch();
  last_turn_ = end;
  jobs_in_last_turn_ = service_.dispatcher().progress() - progress;
  if (jobs_in_last_turn_ > 0) inboxes_.note_dispatch(end);
  if (is_rested && end - now.steady > long_turn) rest_until_ = end + (end - now.steady) / 4;
  conclude_all(failure);
  service_.tidy_workers();
}

// Returns whether the next turn should be put off for as long as a commit is in flight.
bool Frontend::awaits_commit() const {
  if (jobs_in_last_turn_ >= jobs_in_a_large_turn && inboxes_.has_quick()) return false;
  return service_.now().steady < last_turn_ + commit_patience;
}

// Without a failure, a request whose commit is in flight stays for a later turn.
void Frontend::conclude_all(const std::optional<store::DatabaseError>& failure) {
  for (Ready& ready : std::exchange(ready_, {})) {
    if (ready.has_only_read || service_.transaction().commits() > ready.after_commits) {
      conclude(std::move(ready));
    } else if (failure) {
      ready.pending.answer(reply_after(failure->kind(), failure->what(), ready.pending));
    } else {
      assert(service_.transaction().has_commit_in_flight());
      ready_.push_back(std::move(ready));
    }
  }
}

void Frontend::conclude(Ready ready) {
  Pending& pending = ready.pending;
  if (Reply* reply = std::get_if<Reply>(&ready.outcome)) return pending.answer(std::move(*reply));

  Step& step = std::get<Step>(ready.outcome);
  pending.next_step = std::move(step.next);
  pending.if_cut_short = std::move(step.if_cut_short);
  pending.until.reset();
  if (step.pause == Duration::zero()) return inboxes_.add(std::move(pending));
  pending.until = service_.now().steady + step.pause;
  parked_.push_back(std::move(pending));
}

void Frontend::cut_short() {
  service_.transaction().roll_back();
  conclude_all(store::DatabaseError{"its last commit was not confirmed", store::DatabaseError::Kind::lost});
  std::vector<Pending> unfinished = inboxes_.take_all_slow();
  std::ranges::move(std::exchange(parked_, {}), std::back_inserter(unfinished));
  for (Pending& pending : unfinished) {
    if (pending.if_cut_short) pending.answer(std::move(*pending.if_cut_short));
  }
}

Time Frontend::next_timer() const {
  if (const store::Transaction& transaction = service_.transaction(); transaction.has_commit_in_flight())
    return transaction.commit_descriptor() >= 0 && awaits_commit() ? last_turn_ + commit_patience : Time{};
  if (inboxes_.has_quick()) return {};
  Time next = std::max(std::min(inboxes_.next_slow(), service_.next_timer()), rest_until_);
  next = std::min(next, service_.next_timer_of_workers());
  if (has_more_to_delete_ && service_.feeder() != nullptr)
    next = std::min(next, std::max(next_deletion_, rest_until_));
  for (const Pending& pending : parked_) {
    const bool is_woken = service_.transaction().writes() != writes_seen_ && !pending.next_step;
    next = std::min(next, is_woken ? next_wake_ : pending.until.value_or(next));
  }
  return next;
}

void Frontend::wake_parked() {
  const Time now = service_.now().steady;
  const bool changed = service_.transaction().writes() != writes_seen_ && now >= next_wake_;
  if (changed && !parked_.empty()) next_wake_ = now + 1ms * std::ssize(parked_);
  if (changed) writes_seen_ = service_.transaction().writes();
  for (auto pending = parked_.begin(); pending != parked_.end();) {
    if ((!changed || pending->next_step) && now < pending->until) {
      ++pending;
      continue;
    }
    inboxes_.add(std::move(*pending));
    pending = parked_.erase(pending);
  }
}

// The deletion is rescheduled before it runs, so that a damaged page does not fail every turn.
void Frontend::delete_old_receipts() {
  const queue::Now now = service_.now();
  if (service_.feeder() == nullptr || now.steady < next_deletion_) return;
  next_deletion_ = now.steady + 1min;
  has_more_to_delete_ = false;
  if (!records_.receipts.forget(now.wall)) return;
  next_deletion_ = now.steady + 5ms;
  has_more_to_delete_ = true;
}

void Frontend::serve_quick() {
  for (std::size_t spent = 0; spent < bytes_in_a_turn;) {
    std::optional<Pending> pending = inboxes_.take_quick();
    if (!pending) break;
    spent += pending->request.body.size() + bytes_of_a_request;
    serve(std::move(*pending));
  }
}

void Frontend::serve_slow() {
  const Time start = read_stopwatch();
  Time now = start;
  for (int count = 0; count < slow_requests_in_a_turn && now < start + slow_time_in_a_turn; ++count) {
    std::optional<Pending> pending = inboxes_.take_slow(now);
    if (!pending) break;
    serve(std::move(*pending));
    const Time began = std::exchange(now, read_stopwatch());
    inboxes_.charge(now - began, began);
  }
}

Time Frontend::read_stopwatch() const {
  return service_.options().stopwatch ? service_.options().stopwatch() : service_.now().steady;
}

// A database error fails the whole turn, unless it is lock contention, or damage found before the turn has
// written anything. Those, like every other error, fail only this request.
void Frontend::serve(Pending pending) {
  const auto reply_with = [&](std::variant<Reply, Step> outcome) {
    store::Transaction& transaction = service_.transaction();
    const bool follows_a_commit = transaction.has_commit_in_flight();
    const bool has_only_read = only_reads(pending) && !follows_a_commit && !transaction.has_changes();
    ready_.push_back({std::move(pending), std::move(outcome),
                      transaction.commits() + (follows_a_commit ? 1 : 0), has_only_read});
  };
  const Time now = service_.now().steady;
  try {
    Call call{service_, records_, pending.request, pending.answer,
              pending.until && (now >= *pending.until || !pending.request.is_there())};
    // The token may have been revoked while the request was parked.
    if (const Caller& caller = pending.request.caller;
        pending.until && !pending.next_step && !caller.token_hash.empty())
      pending.request.caller = caller_with(caller.token_hash);
    service_.transaction().begin_savepoint();
    if (!pending.next_step) prepare(call, pending.route);
    Result outcome = pending.next_step ? pending.next_step(call) : pending.route->handler(call);
    service_.transaction().release_savepoint();
    if (Reply* reply = std::get_if<Reply>(&outcome)) return reply_with(std::move(*reply));
    if (Step* step = std::get_if<Step>(&outcome)) return reply_with(std::move(*step));
    if (const Later* later = std::get_if<Later>(&outcome)) {
      pending.until = pending.until.value_or(now + later->at_most);
      parked_.push_back(std::move(pending));
    }
  } catch (const store::DatabaseError& error) {
    const bool fails_alone =
        error.kind() == store::DatabaseError::Kind::contended ||
        (service_.note_damage(error) && !service_.transaction().database().in_transaction());
    reply_with(reply_after(error.kind(), error.what(), pending));
    if (!fails_alone) throw;
    service_.transaction().roll_back_savepoint();
  } catch (const Refusal& refusal) {
    reply_with(reply_to(refusal));
    service_.transaction().roll_back_savepoint();
  } catch (const std::exception& error) {
    reply_with(reply_to(Refusal(Fault::internal, error.what())));
    service_.transaction().roll_back_savepoint();
  }
}

}  // namespace fairfeed::api
