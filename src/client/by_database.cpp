#include <unistd.h>

#include <algorithm>

#include "client/transport.h"
#include "os/account.h"
#include "os/descriptor.h"
#include "store/postgres/driver.h"
#include "store/postgres/rpc.h"
#include "store/postgres/schema.h"
#include "store/tokens.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::client {
namespace {

namespace postgres = store::postgres;
using namespace std::chrono_literals;
using os::Clock;

// When the leader lease is not held, a client waits this long for a standby to take it.
constexpr auto time_for_a_standby = 3 * postgres::renew_every;

class ByDatabase final : public Transport {
 public:
  explicit ByDatabase(const Queue::Address& address)
      : url_(address.queue),
        from_{address.token.empty() ? os::name_of(::geteuid()) : "",
              address.token.empty() ? "" : store::hash_of(address.token)} {}

  Response send(const Message& message, const Terms& terms) override {
    try {
      terms_ = terms;
      asked_ = Clock::now();
      get_ready();
      outbox_.add(++number_, {from_, message.method, message.path, message.query, message.body});
      return await_answer();
    } catch (const store::DatabaseError& error) {
      if (disconnect()) throw no_answer(error.what());
      throw Unreachable(std::string{"cannot use the database "} + error.what());
    } catch (const text::InputError& error) {
      const std::string_view cause = error.what();
      throw QueueError(400, std::string{cause.substr(cause.find(' ') + 1)});
    }
  }

 private:
  // Connects, or reconnects if the old connection fails, as it does after a restart of the database.
  void get_ready() {
    try {
      if (database_ && (Clock::now() >= next_leader_check_ || !leader_.is_served())) read_leader();
    } catch (const store::DatabaseError&) {
      disconnect();
    }
    if (database_) return;
    store::Database fresh = postgres::connect(url_);
    postgres::Connection& connection = postgres::connection_of(fresh);
    connection.keep_waiting = [this](std::chrono::milliseconds silence) {
      return silence < (terms_.stop.stop_requested()
                            ? 1s
                            : std::clamp<std::chrono::milliseconds>(terms_.patience, 1s, 10s));
    };
    if (postgres::version_of(fresh) == 0) throw NoServer("there is no queue at " + connection.name());
    for (const std::string& channel : {outbox_.channel(), std::string{postgres::leader_channel}})
      connection.listen(channel);
    database_ = std::move(fresh);
    read_leader();
  }

  void read_leader() {
    leader_ = postgres::read_leader(database_.value());
    next_leader_check_ = Clock::now() + postgres::renew_every;
  }

  // After giving up on a request, it waits one more second, in case a reply with leased jobs is on its way.
  Response await_answer() {
    postgres::Connection& connection = postgres::connection_of(database_.value());
    std::optional<Clock::time_point> hung_up;
    for (Clock::time_point last_served = asked_;;) {
      for (postgres::Answer& answer : outbox_.exchange(*database_, leader_)) {
        if (answer.status <= postgres::Answer::none)
          throw no_answer(hung_up ? "it was given up" : "another has taken its place");
        return {answer.status, std::move(answer.body)};
      }
      const Clock::time_point now = Clock::now();
      if (leader_.is_served()) {
        last_served = now;
      } else if (leader_.use != postgres::Use::server || now >= last_served + time_for_a_standby) {
        outbox_.give_up_unsent({});
        throw NoServer("no server is running on the queue " + connection.name());
      }
      if (!hung_up && (terms_.stop.stop_requested() || now >= asked_ + terms_.patience)) {
        outbox_.hang_up(number_);
        hung_up = now;
        continue;
      }
      if (hung_up && now >= *hung_up + 1s) throw store::DatabaseError("the time ran out");
      const bool leader_has_left =
          connection.notified(std::min(next_leader_check_, connection.next_look(asked_)))
              .contains(postgres::leader_channel);
      if (leader_has_left || Clock::now() >= next_leader_check_) read_leader();
    }
  }

  // Drops the connection. Returns whether a request had been sent, and so may have taken effect.
  bool disconnect() {
    const bool posted = outbox_.has_posted();
    outbox_.give_up();
    database_.reset();
    return posted;
  }

  std::string url_;
  postgres::Sender from_;
  std::optional<store::Database> database_;
  postgres::Outbox outbox_;
  postgres::Leader leader_;
  Clock::time_point next_leader_check_;
  std::int64_t number_ = 0;
  Terms terms_;
  Clock::time_point asked_;
};

}  // namespace

std::unique_ptr<Transport> by_database(const Queue::Address& address) {
  return std::make_unique<ByDatabase>(address);
}

}  // namespace fairfeed::client
