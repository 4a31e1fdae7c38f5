#include "server/node.h"

#include <algorithm>

#include "api/bodies.h"
#include "job/fields.h"

namespace fairfeed::server {
namespace {

using namespace std::chrono_literals;
using job::Fault;
using job::Refusal;

constexpr std::string_view no_jobs = R"({"jobs":[])";

bool lends_jobs(int status, const std::string& body) { return status == 200 && !body.starts_with(no_jobs); }

api::Reply unanswered() {
  return api::reply_to(
      Refusal(Fault::no_answer,
              "the leading server did not answer, so the request may or may not have taken effect"));
}

}  // namespace

Node::Node(const std::string& url, queue::Options options) : options_(std::move(options)), coordinator_(url) {
  options_.overlaps_commits = true;
}

queue::Caller Node::local_caller(const std::string& account) const { return queue::database_caller(account); }

// Only the leader authenticates a token. A standby uses it just to choose whose connection limit applies.
queue::Caller Node::caller_with(const std::string& token_hash) const {
  try {
    if (frontend_) return frontend_->caller_with(token_hash);
  } catch (const store::DatabaseError& error) {
    throw Refusal(Fault::unavailable, error.what());
  }
  const auto known = roles_.find(token_hash);
  if (known == roles_.end()) return {.token_hash = token_hash};
  return {.id = token_hash, .role = known->second, .token_hash = token_hash};
}

void Node::accept(api::Request request, api::Answer answer) {
  if (!trouble_.empty()) return answer(api::reply_to(no_database()));
  if (request.path == "/v1/ping" && !request.caller.id.empty())
    return answer(api::json_reply(job::Json::object()));
  frontend_ ? serve(std::move(request), std::move(answer)) : pass_on(std::move(request), std::move(answer));
}

std::string_view Node::unreadiness() const {
  if (!trouble_.empty()) return "the database cannot be reached";
  return frontend_ ? frontend_->unreadiness() : "";
}

// A leader that may have lost the leader lease steps down first, since it must not even renew a job's lease.
void Node::turn(queue::Now now) {
  hear(coordinator_.take(), now);
  if (lease_ && !lease_->is_sure()) step_down();
  if (frontend_) frontend_->turn(now);
  if (lease_ && lease_->is_cut_off()) step_down();
  notice_hang_ups(now.steady);
  coordinator_.give(std::exchange(commands_, {}));
}

os::Clock::time_point Node::before_sleep(std::vector<pollfd>& events) {
  events.push_back({coordinator_.fd(), POLLIN, 0});
  if (frontend_) events.push_back({frontend_->service().transaction().commit_descriptor(), POLLIN, 0});
  return queue::wake_time(std::min(frontend_ ? frontend_->next_timer() : core::Time::max(),
                                   passed_.empty() ? core::Time::max() : next_hang_up_check_));
}

void Node::leave() {
  try {
    if (frontend_) frontend_->service().checkpoint();
  } catch (const store::DatabaseError& error) {
    options_.warn(std::string{"the latest usage is not saved: "} + error.what());
  }
  options_.tell = [](const std::string&) {};
  if (lease_) step_down();
  for (auto& [number, passed] : std::exchange(passed_, {})) passed.answer(unanswered());
  coordinator_.give(std::exchange(commands_, {}));
}

void Node::hear(Events events, queue::Now now) {
  if (events.trouble && events.trouble->empty() != trouble_.empty()) {
    events.trouble->empty() ? options_.tell("the database is back")
                            : options_.warn("lost the database, and will keep trying: " + *events.trouble);
  }
  if (events.trouble) trouble_ = *events.trouble;
  if (events.lease) lead(std::move(events.lease), now);
  if (events.must_step_down && lease_) step_down();
  if (events.leader) options_.tell("standing by, as " + *events.leader + " leads");
  for (postgres::Answer& answer : events.answers) deliver(std::move(answer));
  if (!frontend_) return;

  if (events.may_have_arrivals) frontend_->service().expect_arrivals();
  const bool any_hung_up = std::ranges::any_of(
      events.requests, [](const postgres::Delivery& delivery) { return delivery.request.method.empty(); });
  for (postgres::Delivery& delivery : events.requests) serve_forwarded(std::move(delivery));
  if (any_hung_up) frontend_->service().drop_deserted_polls();
  for (const postgres::Unclaimed& unclaimed : events.unclaimed) {
    for (auto other = is_awaited_.lower_bound({unclaimed.sender});
         other != is_awaited_.end() && other->first.sender == unclaimed.sender; ++other)
      other->second = false;
    give_back(unclaimed.to, unclaimed.body);
  }
}

void Node::lead(std::unique_ptr<postgres::LeaderLease> lease, queue::Now now) {
  lease_ = std::move(lease);
  options_.first_token += std::uint64_t{1} << 40U;
  try {
    frontend_.emplace(lease_->database(), options_, now);
    options_.tell("leading, as " + options_.name);
  } catch (const std::runtime_error& error) {
    options_.warn(std::string{"cannot lead: "} + error.what());
    step_down();
  }
}

// `cut_short` answers the requests that have made changes, so the rest can be told that nothing was done.
void Node::step_down() {
  if (frontend_) options_.tell("no longer leading");
  if (frontend_) frontend_->cut_short();
  frontend_.reset();
  for (auto& [number, answer] : std::exchange(serving_, {}))
    answer(api::reply_to(Refusal(Fault::unavailable,
                                 "the lead is passing to another server, so nothing was done; try again")));
  commands_.lease = std::move(lease_);
}

void Node::serve(api::Request request, api::Answer answer) {
  try {
    if (!request.caller.token_hash.empty()) request.caller = caller_with(request.caller.token_hash);
  } catch (const Refusal& refusal) {
    return answer(api::reply_to(refusal));
  }
  const std::int64_t number = ++numbers_used_;
  serving_[number] = std::move(answer);
  frontend_.value().accept(std::move(request), [this, number](api::Reply reply) {
    if (const auto waiting = serving_.extract(number)) waiting.mapped()(std::move(reply));
  });
}

void Node::serve_forwarded(postgres::Delivery delivery) {
  const postgres::RequestId from = delivery.from;
  postgres::Request& request = delivery.request;
  if (request.method.empty()) {
    if (is_awaited_.contains(from)) is_awaited_[from] = false;
    return;
  }
  is_awaited_[from] = true;
  queue::Caller caller = local_caller(request.from.account);
  caller.token_hash = request.from.token_hash;
  api::Answer answer = [this, from, who = request.from,
                        is_a_poll = request.path == "/v1/lease"](api::Reply reply) {
    is_awaited_.erase(from);
    std::optional<postgres::Loan> loan;
    if (is_a_poll && lends_jobs(reply.status, reply.body)) loan = {who, std::string{no_jobs} + "}\n"};
    const std::optional<queue::Role> role =
        frontend_ ? frontend_->tokens().role_seen_with(who.token_hash) : std::nullopt;
    commands_.answers.emplace_back(
        postgres::Answer{from, reply.status, std::move(reply.body), reply.is_json,
                         role ? std::optional{static_cast<int>(*role)} : std::nullopt},
        std::move(loan));
  };
  serve({std::move(request.method), std::move(request.path), std::move(request.query),
         std::move(request.body), std::move(caller), [this, from] { return is_awaited_.at(from); }},
        std::move(answer));
}

// Forwards a request to the leader, unless its caller has hung up. A server that was frozen may wake to
// requests whose callers have long since sent them to another server.
void Node::pass_on(api::Request request, api::Answer answer) {
  if (!request.is_there()) return answer(api::reply_to(no_database()));
  const postgres::Sender from{request.caller.token_hash.empty() ? request.caller.account : "",
                              request.caller.token_hash};
  passed_[++numbers_used_] = {std::move(answer), std::move(request.is_there), from,
                              request.path == "/v1/lease"};
  commands_.requests.emplace_back(numbers_used_,
                                  postgres::Request{from, std::move(request.method), std::move(request.path),
                                                    std::move(request.query), std::move(request.body)});
}

void Node::deliver(postgres::Answer answer) {
  const auto found = passed_.extract(answer.to.number);
  if (!found) return;
  const Passed& passed = found.mapped();
  if (answer.role) roles_[passed.from.token_hash] = static_cast<queue::Role>(*answer.role);
  if (answer.status == static_cast<int>(Fault::unknown_caller)) roles_.erase(passed.from.token_hash);
  if (passed.is_a_poll && lends_jobs(answer.status, answer.body) && !passed.is_there())
    give_back(passed.from, answer.body);
  if (answer.status == postgres::Answer::not_sent) return passed.answer(api::reply_to(no_database()));
  passed.answer(answer.status == postgres::Answer::none
                    ? unanswered()
                    : api::Reply{answer.status, std::move(answer.body), answer.is_json});
}

void Node::give_back(const postgres::Sender& worker, const std::string& leased) {
  job::Json body{{"ending", job::name_of(job::Ending::withdrawn)}};
  const job::Json reply = job::Json::parse(leased);
  for (const job::Json& job : reply.at("jobs")) body["leases"].push_back(job.at("lease"));
  queue::Caller caller = local_caller(worker.account);
  caller.token_hash = worker.token_hash;
  accept({"POST", "/v1/fail", {}, body.dump(), caller}, [](const api::Reply&) {});
}

void Node::notice_hang_ups(core::Time now) {
  if (now < next_hang_up_check_) return;
  next_hang_up_check_ = now + 1s;
  for (auto& [number, passed] : passed_) {
    if (passed.has_hung_up || passed.is_there()) continue;
    passed.has_hung_up = true;
    commands_.hang_ups.push_back(number);
  }
}

Refusal Node::no_database() const {
  return {Fault::unavailable, trouble_.empty()
                                  ? "no server leads the queue just now, so nothing was done; try again"
                                  : "this server cannot reach its database, so nothing was done; try again"};
}

}  // namespace fairfeed::server
