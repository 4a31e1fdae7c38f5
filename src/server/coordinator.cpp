#include "server/coordinator.h"

#include <algorithm>

#include "store/postgres/driver.h"
#include "store/queue.h"

namespace fairfeed::server {
namespace {

using namespace std::chrono_literals;
using os::Clock;

// A request waits this long for a leader, which is enough for a silent one to be replaced.
constexpr auto wait_for_a_leader = 2 * postgres::lease_lasts;

template <class Item>
void move_to(std::vector<Item>& to, std::vector<Item>& from) {
  std::ranges::move(from, std::back_inserter(to));
}

store::Database open_impatiently(const std::string& url) {
  store::Database database = store::open_queue(url);
  postgres::connection_of(database).keep_waiting = [](std::chrono::milliseconds silence) {
    return silence < 3s;
  };
  return database;
}

}  // namespace

Coordinator::Coordinator(std::string url) : url_(std::move(url)) {
  connect();
  thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
}

Events Coordinator::take() {
  const std::scoped_lock lock{mutex_};
  for_server_.clear();
  return std::exchange(events_, {});
}

void Coordinator::give(Commands commands) {
  if (commands.requests.empty() && commands.hang_ups.empty() && commands.answers.empty() && !commands.lease)
    return;
  const std::scoped_lock lock{mutex_};
  commands_.push_back(std::move(commands));
  for_thread_.ring();
}

// After a stop request it makes one more pass, to send the last replies and release the leader lease.
void Coordinator::run(const std::stop_token& stop) {
  const std::stop_callback wake{stop, [this] { for_thread_.ring(); }};
  for (bool is_last = false; !is_last;) {
    is_last = stop.stop_requested();
    try {
      run_commands();
      if (is_last) return;
      if (!database_) connect();
      const bool is_tick = Clock::now() >= next_tick_;
      if (is_tick) next_tick_ = Clock::now() + postgres::renew_every;
      if (is_tick || notified_.contains(postgres::leader_channel)) watch_leader();
      do_the_leaders_part(is_tick);
      tell(outbox_.exchange(database_.value(), leader_));
      tell(outbox_.give_up_unsent(wait_for_a_leader));
      wait();
    } catch (const std::exception& error) {
      break_off(error.what());
      if (!stop.stop_requested()) std::this_thread::sleep_for(100ms);
    }
  }
}

void Coordinator::connect() {
  store::Database database = open_impatiently(url_);
  for (const std::string& channel : {outbox_.channel(), std::string{postgres::leader_channel}})
    postgres::connection_of(database).listen(channel);
  database_ = std::move(database);
  next_tick_ = {};
  tell([](Events& events) { events.trouble = ""; });
}

void Coordinator::run_commands() {
  std::vector<Commands> all;
  {
    const std::scoped_lock lock{mutex_};
    for_thread_.clear();
    all.swap(commands_);
  }
  Commands merged;
  for (Commands& commands : all) {
    for (auto& [number, request] : commands.requests) outbox_.add(number, std::move(request));
    for (const std::int64_t number : commands.hang_ups) outbox_.hang_up(number);
    move_to(merged.answers, commands.answers);
    if (commands.lease) merged.lease = std::move(commands.lease);
    last_busy_ = Clock::now();
  }
  if (merged.lease) server_leads_ = false;
  if (!inbox_ || !database_) return;
  inbox_->answer(*database_, merged.answers);
  if (merged.lease) inbox_.reset();
}

// Reads who leads, and tries to take the leader lease if it is free. If the lease is still in this server's
// name, as after a brief disconnection, it need not wait for that to expire.
void Coordinator::watch_leader() {
  const postgres::Leader before = std::exchange(leader_, postgres::read_leader(database_.value()));
  const bool is_own = leader_.epoch == own_epoch_;
  if (leader_.is_served() && !is_own && (leader_.epoch != before.epoch || !before.is_served()))
    tell([&](Events& events) { events.leader = leader_.holder; });
  if (server_leads_ || (leader_.is_held && !is_own)) return;

  store::Database fresh = open_impatiently(url_);
  std::unique_ptr<postgres::LeaderLease> lease =
      postgres::LeaderLease::take(url_, fresh, leader_, postgres::Use::server);
  if (lease) {
    own_epoch_ = lease->epoch();
    for (const char* channel : {postgres::request_channel, postgres::arrival_channel})
      postgres::connection_of(*database_).listen(channel);
    inbox_.emplace(lease->epoch());
    server_leads_ = true;
    notified_.insert(postgres::request_channel);
    tell([&](Events& events) { events.lease = std::move(lease); });
    leader_ = postgres::read_leader(*database_);
  }
}

// Fetches the requests that were forwarded to this leader. It also looks at every tick, in case a
// notification was lost.
void Coordinator::do_the_leaders_part(bool is_tick) {
  if (!inbox_ || !database_) return;
  const bool looks = is_tick || postgres::connection_of(*database_).is_pooled();
  std::vector<postgres::Delivery> requests;
  std::vector<postgres::Unclaimed> unclaimed;
  if (looks || notified_.contains(postgres::request_channel)) requests = inbox_->take(*database_);
  if (is_tick) unclaimed = inbox_->tidy(*database_);
  const bool arrivals = looks || notified_.contains(postgres::arrival_channel);
  if (requests.empty() && unclaimed.empty() && !arrivals) return;
  tell([&](Events& events) {
    move_to(events.requests, requests);
    move_to(events.unclaimed, unclaimed);
    events.may_have_arrivals = events.may_have_arrivals || arrivals;
  });
}

void Coordinator::wait() {
  postgres::Connection& connection = postgres::connection_of(database_.value());
  const bool expects_requests = inbox_ || outbox_.has_posted();
  notified_ = connection.notified(
      expects_requests ? std::min(next_tick_, connection.next_look(last_busy_)) : next_tick_,
      for_thread_.fd());
}

// Drops the connection after an error. A leader must then step down: it may have taken requests that it never
// received, and their senders find that out only when its epoch ends.
void Coordinator::break_off(const std::string& cause) {
  database_.reset();
  inbox_.reset();
  tell(outbox_.give_up());
  tell([&](Events& events) {
    events.trouble = cause;
    events.must_step_down = server_leads_;
  });
}

void Coordinator::tell(const std::function<void(Events&)>& add) {
  const std::scoped_lock lock{mutex_};
  add(events_);
  for_server_.ring();
}

void Coordinator::tell(std::vector<postgres::Answer> answers) {
  if (!answers.empty()) tell([&](Events& events) { move_to(events.answers, answers); });
}

}  // namespace fairfeed::server
