#include "cluster/liaison.h"

#include <algorithm>

#include "store/postgres/driver.h"
#include "store/queue.h"

namespace fairfeed::cluster {
namespace {

using namespace std::chrono_literals;
using os::Clock;

// Long enough for a silent leader to be replaced.
constexpr auto wait_for_a_leader = 2 * postgres::vacant_after;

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

Liaison::Liaison(std::string url) : url_(std::move(url)) {
  connect();
  thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
}

Tidings Liaison::take() {
  const std::scoped_lock lock{mutex_};
  for_server_.clear();
  return std::exchange(tidings_, {});
}

void Liaison::give(Errands errands) {
  if (errands.letters.empty() && errands.hang_ups.empty() && errands.answers.empty() && !errands.tenure)
    return;
  const std::scoped_lock lock{mutex_};
  errands_.push_back(std::move(errands));
  for_thread_.ring();
}

// The last round gives the last answers, and the seat.
void Liaison::run(const std::stop_token& stop) {
  const std::stop_callback wake{stop, [this] { for_thread_.ring(); }};
  for (bool is_last = false; !is_last;) {
    is_last = stop.stop_requested();
    try {
      do_errands();
      if (is_last) return;
      if (!database_) connect();
      const bool is_tick = Clock::now() >= next_tick_;
      if (is_tick) next_tick_ = Clock::now() + postgres::beat_every;
      if (is_tick || notified_.contains(postgres::seat_channel)) watch_seat();
      do_the_leaders_part(is_tick);
      tell(outbox_.exchange(database_.value(), seat_));
      tell(outbox_.give_up_unsent(wait_for_a_leader));
      wait();
    } catch (const std::exception& error) {
      break_off(error.what());
      if (!stop.stop_requested()) std::this_thread::sleep_for(100ms);
    }
  }
}

void Liaison::connect() {
  store::Database database = open_impatiently(url_);
  for (const std::string& channel : {outbox_.channel(), std::string{postgres::seat_channel}})
    postgres::connection_of(database).listen(channel);
  database_ = std::move(database);
  next_tick_ = {};
  tell([](Tidings& tidings) { tidings.trouble = ""; });
}

void Liaison::do_errands() {
  std::vector<Errands> all;
  {
    const std::scoped_lock lock{mutex_};
    for_thread_.clear();
    all.swap(errands_);
  }
  Errands merged;
  for (Errands& errands : all) {
    for (auto& [number, letter] : errands.letters) outbox_.add(number, std::move(letter));
    for (const std::int64_t number : errands.hang_ups) outbox_.hang_up(number);
    move_to(merged.answers, errands.answers);
    if (errands.tenure) merged.tenure = std::move(errands.tenure);
    last_busy_ = Clock::now();
  }
  if (merged.tenure) server_has_tenure_ = false;
  if (!inbox_ || !database_) return;
  inbox_->answer(*database_, merged.answers);
  if (merged.tenure) inbox_.reset();
}

// A server that lost its seat for a moment need not wait for its own beat to fall silent.
void Liaison::watch_seat() {
  const postgres::Seat before = std::exchange(seat_, postgres::look_at_seat(database_.value()));
  const bool is_own = seat_.epoch == own_epoch_;
  if (seat_.is_served() && !is_own && (seat_.epoch != before.epoch || !before.is_served()))
    tell([&](Tidings& tidings) { tidings.leader = seat_.holder; });
  if (server_has_tenure_ || (seat_.is_held && !is_own)) return;

  store::Database fresh = open_impatiently(url_);
  std::unique_ptr<postgres::Tenure> tenure =
      postgres::Tenure::take(url_, fresh, seat_, postgres::Use::server);
  if (tenure) {
    own_epoch_ = tenure->epoch();
    for (const char* channel : {postgres::request_channel, postgres::arrival_channel})
      postgres::connection_of(*database_).listen(channel);
    inbox_.emplace(tenure->epoch());
    server_has_tenure_ = true;
    notified_.insert(postgres::request_channel);
    tell([&](Tidings& tidings) { tidings.tenure = std::move(tenure); });
    seat_ = postgres::look_at_seat(*database_);
  }
}

// Where notifications go astray, the tick finds what they would have told of.
void Liaison::do_the_leaders_part(bool is_tick) {
  if (!inbox_ || !database_) return;
  const bool looks = is_tick || postgres::connection_of(*database_).is_pooled();
  std::vector<postgres::Delivery> requests;
  std::vector<postgres::Unclaimed> unclaimed;
  if (looks || notified_.contains(postgres::request_channel)) requests = inbox_->take(*database_);
  if (is_tick) unclaimed = inbox_->tidy(*database_);
  const bool arrivals = looks || notified_.contains(postgres::arrival_channel);
  if (requests.empty() && unclaimed.empty() && !arrivals) return;
  tell([&](Tidings& tidings) {
    move_to(tidings.requests, requests);
    move_to(tidings.unclaimed, unclaimed);
    tidings.may_have_arrivals = tidings.may_have_arrivals || arrivals;
  });
}

void Liaison::wait() {
  postgres::Connection& connection = postgres::connection_of(database_.value());
  const bool expects_mail = inbox_ || outbox_.has_posted();
  notified_ = connection.notified(
      expects_mail ? std::min(next_tick_, connection.next_look(last_busy_)) : next_tick_, for_thread_.fd());
}

// Requests may have been taken and not received, so their senders must see the epoch end.
void Liaison::break_off(const std::string& cause) {
  database_.reset();
  inbox_.reset();
  tell(outbox_.give_up());
  tell([&](Tidings& tidings) {
    tidings.trouble = cause;
    tidings.must_step_down = server_has_tenure_;
  });
}

void Liaison::tell(const std::function<void(Tidings&)>& add) {
  const std::scoped_lock lock{mutex_};
  add(tidings_);
  for_server_.ring();
}

void Liaison::tell(std::vector<postgres::Answer> answers) {
  if (!answers.empty()) tell([&](Tidings& tidings) { move_to(tidings.answers, answers); });
}

}  // namespace fairfeed::cluster
