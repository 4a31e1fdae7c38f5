#include "cluster/node.h"

#include <algorithm>

#include "queue/fields.h"

namespace fairfeed::cluster {
namespace {

using namespace std::chrono_literals;
using queue::Fault;
using queue::Refusal;

constexpr std::string_view no_jobs = R"({"jobs":[])";

bool lends_jobs(int status, const std::string& body) { return status == 200 && !body.starts_with(no_jobs); }

queue::Reply unanswered() {
  return Refusal(Fault::no_answer,
                 "the leading server did not answer, so the request may or may not have taken effect")
      .reply();
}

}  // namespace

Node::Node(const std::string& url, queue::Options options) : options_(std::move(options)), liaison_(url) {}

queue::Caller Node::local_caller(const std::string& account) const { return queue::database_caller(account); }

// The leader has the last word. Here a token only tells whose connections to count it among.
queue::Caller Node::caller_with(const std::string& token_hash) const {
  try {
    if (service_) return service_->caller_with(token_hash);
  } catch (const store::DatabaseError& error) {
    throw Refusal(Fault::unavailable, error.what());
  }
  const auto known = roles_.find(token_hash);
  if (known == roles_.end()) return {.token_hash = token_hash};
  return {.id = token_hash, .role = known->second, .token_hash = token_hash};
}

void Node::accept(queue::Request request, queue::Answer answer) {
  if (!trouble_.empty()) return answer(no_database().reply());
  if (request.path == "/v1/ping" && !request.caller.id.empty())
    return answer(queue::json_reply(queue::Json::object()));
  service_ ? serve(std::move(request), std::move(answer)) : pass_on(std::move(request), std::move(answer));
}

std::string_view Node::unreadiness() const {
  if (!trouble_.empty()) return "the database cannot be reached";
  return service_ ? service_->unreadiness() : "";
}

// A leader that is unsure of its seat must not even renew a lease.
void Node::turn(queue::Now now) {
  hear(liaison_.take(), now);
  if (tenure_ && !tenure_->is_sure()) step_down();
  if (service_) service_->turn(now);
  if (tenure_ && tenure_->is_cut_off()) step_down();
  notice_hang_ups(now.steady);
  liaison_.give(std::exchange(errands_, {}));
}

core::Time Node::next_timer() const {
  return std::min(service_ ? service_->next_timer() : core::Time::max(),
                  passed_.empty() ? core::Time::max() : next_hang_up_check_);
}

void Node::leave() {
  try {
    if (service_) service_->engine().checkpoint();
  } catch (const store::DatabaseError& error) {
    options_.warn(std::string{"the latest usage is not saved: "} + error.what());
  }
  options_.tell = [](const std::string&) {};
  if (tenure_) step_down();
  for (auto& [number, passed] : std::exchange(passed_, {})) passed.answer(unanswered());
  liaison_.give(std::exchange(errands_, {}));
}

void Node::hear(Tidings tidings, queue::Now now) {
  if (tidings.trouble && tidings.trouble->empty() != trouble_.empty()) {
    tidings.trouble->empty() ? options_.tell("the database is back")
                             : options_.warn("lost the database, and will keep trying: " + *tidings.trouble);
  }
  if (tidings.trouble) trouble_ = *tidings.trouble;
  if (tidings.tenure) lead(std::move(tidings.tenure), now);
  if (tidings.must_step_down && tenure_) step_down();
  if (tidings.leader) options_.tell("standing by, as " + *tidings.leader + " leads");
  for (postgres::Answer& answer : tidings.answers) deliver(std::move(answer));
  if (!service_) return;

  if (tidings.may_have_arrivals) service_->engine().arrivals.hear();
  const bool any_hung_up = std::ranges::any_of(
      tidings.requests, [](const postgres::Delivery& delivery) { return delivery.letter.method.empty(); });
  for (postgres::Delivery& delivery : tidings.requests) serve_mail(std::move(delivery));
  if (any_hung_up) service_->engine().crew.drop_deserted_polls();
  for (const postgres::Unclaimed& unclaimed : tidings.unclaimed) {
    for (auto other = is_awaited_.lower_bound({unclaimed.sender});
         other != is_awaited_.end() && other->first.sender == unclaimed.sender; ++other)
      other->second = false;
    give_back(unclaimed.to, unclaimed.body);
  }
}

void Node::lead(std::unique_ptr<postgres::Tenure> tenure, queue::Now now) {
  tenure_ = std::move(tenure);
  options_.first_token += std::uint64_t{1} << 40U;
  try {
    service_.emplace(tenure_->database(), options_, now);
    options_.tell("leading, as " + options_.name);
  } catch (const std::runtime_error& error) {
    options_.warn(std::string{"cannot lead: "} + error.what());
    step_down();
  }
}

// Once the service has answered those that it had begun on, the requests that are left have changed nothing.
void Node::step_down() {
  if (service_) options_.tell("no longer leading");
  if (service_) service_->cut_short();
  service_.reset();
  for (auto& [number, answer] : std::exchange(serving_, {}))
    answer(
        Refusal(Fault::unavailable, "the lead is passing to another server, so nothing was done; try again")
            .reply());
  errands_.tenure = std::move(tenure_);
}

void Node::serve(queue::Request request, queue::Answer answer) {
  try {
    if (!request.caller.token_hash.empty()) request.caller = caller_with(request.caller.token_hash);
  } catch (const Refusal& refusal) {
    return answer(refusal.reply());
  }
  const std::int64_t number = ++numbers_used_;
  serving_[number] = std::move(answer);
  service_.value().accept(std::move(request), [this, number](queue::Reply reply) {
    if (const auto waiting = serving_.extract(number)) waiting.mapped()(std::move(reply));
  });
}

void Node::serve_mail(postgres::Delivery delivery) {
  const postgres::Postmark from = delivery.from;
  postgres::Letter& letter = delivery.letter;
  if (letter.method.empty()) {
    if (is_awaited_.contains(from)) is_awaited_[from] = false;
    return;
  }
  is_awaited_[from] = true;
  queue::Caller caller = local_caller(letter.from.account);
  caller.token_hash = letter.from.token_hash;
  queue::Answer answer = [this, from, who = letter.from,
                          is_a_poll = letter.path == "/v1/lease"](queue::Reply reply) {
    is_awaited_.erase(from);
    std::optional<postgres::Loan> loan;
    if (is_a_poll && lends_jobs(reply.status, reply.body)) loan = {who, std::string{no_jobs} + "}\n"};
    const std::optional<queue::Role> role =
        service_ ? service_->engine().settings.role_seen_with(who.token_hash) : std::nullopt;
    errands_.answers.emplace_back(
        postgres::Answer{from, reply.status, std::move(reply.body), reply.is_json,
                         role ? std::optional{static_cast<int>(*role)} : std::nullopt},
        std::move(loan));
  };
  serve({std::move(letter.method), std::move(letter.path), std::move(letter.query), std::move(letter.body),
         std::move(caller), [this, from] { return is_awaited_.at(from); }},
        std::move(answer));
}

// A server that was frozen wakes to requests whose callers have long since asked another.
void Node::pass_on(queue::Request request, queue::Answer answer) {
  if (!request.is_there()) return answer(no_database().reply());
  const postgres::Signature from{request.caller.token_hash.empty() ? request.caller.account : "",
                                 request.caller.token_hash};
  passed_[++numbers_used_] = {std::move(answer), std::move(request.is_there), from,
                              request.path == "/v1/lease"};
  errands_.letters.emplace_back(numbers_used_,
                                postgres::Letter{from, std::move(request.method), std::move(request.path),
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
  if (answer.status == postgres::Answer::not_sent) return passed.answer(no_database().reply());
  passed.answer(answer.status == postgres::Answer::none
                    ? unanswered()
                    : queue::Reply{answer.status, std::move(answer.body), answer.is_json});
}

void Node::give_back(const postgres::Signature& worker, const std::string& leased) {
  queue::Json body{{"ending", feeder::name_of(feeder::Ending::withdrawn)}};
  const queue::Json reply = queue::Json::parse(leased);
  for (const queue::Json& job : reply.at("jobs")) body["leases"].push_back(job.at("lease"));
  queue::Caller caller = local_caller(worker.account);
  caller.token_hash = worker.token_hash;
  accept({"POST", "/v1/fail", {}, body.dump(), caller}, [](const queue::Reply&) {});
}

void Node::notice_hang_ups(core::Time now) {
  if (now < next_hang_up_check_) return;
  next_hang_up_check_ = now + 1s;
  for (auto& [number, passed] : passed_) {
    if (passed.has_hung_up || passed.is_there()) continue;
    passed.has_hung_up = true;
    errands_.hang_ups.push_back(number);
  }
}

Refusal Node::no_database() const {
  return {Fault::unavailable, trouble_.empty()
                                  ? "no server leads the queue just now, so nothing was done; try again"
                                  : "this server cannot reach its database, so nothing was done; try again"};
}

}  // namespace fairfeed::cluster
