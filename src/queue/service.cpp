#include "queue/service.h"

#include <algorithm>

#include "queue/routes/routes.h"

namespace fairfeed::queue {
namespace {

using namespace std::chrono_literals;

// About 10 ms of work, after which those who were served are answered.
constexpr std::size_t bytes_in_a_turn = 64'000;
constexpr std::size_t bytes_of_a_request = 500;
constexpr std::size_t bytes_of_a_scan = 16'000;

Refusal refusal_after(const std::runtime_error& error) {
  const auto* of_database = dynamic_cast<const store::DatabaseError*>(&error);
  if (of_database != nullptr && of_database->kind() == store::DatabaseError::Kind::lost)
    return {Fault::no_answer,
            std::string{"the database went away, so the request may or may not have taken effect: "} +
                error.what()};
  return {Fault::unavailable,
          std::string{"the queue cannot be written, so nothing was stored: "} + error.what()};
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
          .pass = session->is_link ? Pass::link : Pass::session,
          .until = session->until};
}

}  // namespace

Caller Service::local_caller(const std::string& account) const {
  const bool admin = account == engine_.options.owner || account == "root";
  return {.id = "account " + account,
          .name = account,
          .role = admin ? Role::admin : Role::user,
          .account = account,
          .is_local = true};
}

Caller Service::caller_with(const std::string& token_hash) const {
  const std::optional<store::Token> known = engine_.settings.token_with(token_hash);
  if (!known) return caller_in(engine_.sessions.find(token_hash), token_hash);
  return {.id = caller_id(known->id),
          .name = known->user,
          .role = known->role,
          .account = known->account,
          .any_user = known->any_user,
          .token_hash = token_hash};
}

void Service::accept(Request request, Answer answer) {
  std::deque<Pending>& inbox = inboxes_[request.caller.id];
  inbox.push_back({std::move(request), std::move(answer)});
}

std::string_view Service::unreadiness() const {
  if (engine_.feeder() == nullptr) return "the queue cannot be written";
  return engine_.crew.is_draining() ? "stopping" : "";
}

void Service::turn(Now now) {
  engine_.set_time(now);
  wake_parked();
  std::optional<Reply> failure;
  try {
    serve_some();
    engine_.turn();
  } catch (const std::runtime_error& error) {
    engine_.fail(error.what());
    failure = refusal_after(error).reply();
  }
  for (Ready& ready : std::exchange(ready_, {})) {
    ready.answer(failure && engine_.writer.commits() <= ready.after_commits ? *failure
                                                                            : std::move(ready.reply));
  }
  engine_.crew.tidy();
}

Time Service::next_timer() const {
  if (!inboxes_.empty()) return {};
  Time next = engine_.next_timer();
  if (engine_.feeder() != nullptr) {
    next = std::min(next, engine_.crew.next_timer());
  }
  for (const Pending& pending : parked_) {
    next =
        std::min(next, engine_.writer.writes() != writes_seen_ ? next_wake_ : pending.until.value_or(next));
  }
  return next;
}

void Service::wake_parked() {
  const Time now = engine_.now().steady;
  const bool changed = engine_.writer.writes() != writes_seen_ && now >= next_wake_;
  if (changed && !parked_.empty()) next_wake_ = now + 1ms * std::ssize(parked_);
  if (changed) writes_seen_ = engine_.writer.writes();
  for (auto pending = parked_.begin(); pending != parked_.end();) {
    if (!changed && now < pending->until) {
      ++pending;
      continue;
    }
    inboxes_[pending->request.caller.id].push_back(std::move(*pending));
    pending = parked_.erase(pending);
  }
}

void Service::serve_some() {
  for (std::size_t spent = 0; spent < bytes_in_a_turn && !inboxes_.empty();) {
    auto inbox = inboxes_.upper_bound(last_served_);
    if (inbox == inboxes_.end()) inbox = inboxes_.begin();
    last_served_ = inbox->first;
    Pending pending = std::move(inbox->second.front());
    inbox->second.pop_front();
    if (inbox->second.empty()) inboxes_.erase(inbox);
    spent += pending.request.body.size() +
             (is_heavy(pending.request) && !pending.until ? bytes_of_a_scan : bytes_of_a_request);
    serve(std::move(pending));
  }
}

// A failure of the database ends the whole turn, and any other only this request.
void Service::serve(Pending pending) {
  const auto reply_with = [&](Reply reply) {
    ready_.push_back({std::move(pending.answer), std::move(reply), engine_.writer.commits()});
  };
  const Time now = engine_.now().steady;
  try {
    Call call{engine_, pending.request, pending.answer,
              pending.until && (now >= *pending.until || !pending.request.is_there())};
    const Handler handler = route(call);
    engine_.writer.begin_part();
    Outcome outcome = handler(call);
    engine_.writer.keep_part();
    if (Reply* reply = std::get_if<Reply>(&outcome)) return reply_with(std::move(*reply));
    if (const Later* later = std::get_if<Later>(&outcome)) {
      pending.until = pending.until.value_or(now + later->at_most);
      parked_.push_back(std::move(pending));
    }
  } catch (const store::DatabaseError& error) {
    reply_with(
        Refusal(
            Fault::unavailable,
            "another transaction is storing a job with one of these keys, so nothing was stored; try again")
            .reply());
    if (error.kind() != store::DatabaseError::Kind::contended) throw;
    engine_.undo_part();
  } catch (const Refusal& refusal) {
    reply_with(refusal.reply());
    engine_.undo_part();
  } catch (const std::exception& error) {
    reply_with(Refusal(Fault::internal, error.what()).reply());
    engine_.undo_part();
  }
}

}  // namespace fairfeed::queue
