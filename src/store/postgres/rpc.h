// Carries requests to a queue's leader, and its replies, through the tables `request` and `reply`.
//
// A standby server or a command therefore needs only database access, and no network route to the leader. A
// request is addressed to one epoch, and the leader deletes its row when it takes it. A row that outlasts its
// epoch was never acted on, so it can be sent to the next leader. Notifications only say when to poll.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/postgres/leader_lease.h"

namespace fairfeed::store::postgres {

inline constexpr const char* request_channel = "fairfeed_request";
inline constexpr const char* arrival_channel = "fairfeed_arrival";

/// One of the two fields is empty. The account is trusted, since any sender could change the tables anyway.
struct Sender {
  std::string account;
  std::string token_hash;
};

struct Request {
  Sender from;
  std::string method;  ///< An empty method means that the caller of the request with this number has hung up.
  std::string path;
  std::map<std::string, std::string> query;
  std::string body;
};

struct RequestId {
  std::int64_t sender = 0;
  std::int64_t number = 0;

  friend bool operator<(const RequestId& a, const RequestId& b) {
    return std::pair{a.sender, a.number} < std::pair{b.sender, b.number};
  }
};

struct Answer {
  static constexpr int not_sent = -1;
  static constexpr int none = 0;  ///< No reply came. The request may or may not have been acted on.

  RequestId to;
  int status = none;
  std::string body;
  bool is_json = true;
  std::optional<int> role;  ///< The role of the sender's token, if it is known.
};

/// The client's end, which sends requests to the leader and collects the replies.
class Outbox {
 public:
  Outbox();

  /// Returns the channel that is notified when there is a reply for this outbox.
  [[nodiscard]] std::string channel() const;
  [[nodiscard]] bool is_empty() const { return unsent_.empty() && posted_.empty(); }
  [[nodiscard]] bool has_posted() const { return !posted_.empty(); }

  /// Queues a request for the next `exchange`. No number may be used twice.
  void add(std::int64_t number, Request request);

  /// Notes that the request's caller has hung up. The request still gets a reply, and gets it soon.
  void hang_up(std::int64_t number);

  /// Sends the queued requests if a server holds the leader lease, and returns the replies that have come.
  std::vector<Answer> exchange(Database& database, const Leader& leader);

  /// Returns a `not_sent` reply for each request that has waited `patience` for a leader, and drops it.
  std::vector<Answer> give_up_unsent(std::chrono::milliseconds patience);

  /// Drops every request, and returns a failure reply for each. Call this when the connection is lost.
  std::vector<Answer> give_up();

 private:
  struct Kept {
    Request request;
    std::chrono::steady_clock::time_point since;
  };

  void post(Database& database);
  void collect(Database& database, std::vector<Answer>& answers);
  void recall(Database& database, std::vector<Answer>& answers);

  std::int64_t sender_;
  std::int64_t epoch_ = 0;
  std::int64_t heard_ = 0;
  std::map<std::int64_t, Kept> unsent_;
  std::map<std::int64_t, Kept> posted_;
  std::vector<std::int64_t> hung_up_;
};

struct Delivery {
  RequestId from;
  Request request;
};

/// Marks a reply that leases out jobs. If the client never collects it, `instead` replaces the reply's body.
struct Loan {
  Sender to;
  std::string instead;
};

struct Unclaimed {
  std::int64_t sender = 0;
  Sender to;
  std::string body;
};

/// The leader's end, which takes requests and stores replies. It is valid for one epoch.
class Inbox {
 public:
  explicit Inbox(std::int64_t epoch) : epoch_(epoch) {}

  std::vector<Delivery> take(Database& database);
  void answer(Database& database, const std::vector<std::pair<Answer, std::optional<Loan>>>& answers);

  /// Takes back and returns the Loan replies uncollected after two seconds. Deletes stale rows once a minute.
  std::vector<Unclaimed> tidy(Database& database);

 private:
  using Clock = std::chrono::steady_clock;
  struct Lent {
    std::int64_t sender;
    std::int64_t serial;
    Clock::time_point due;
    Loan loan;
  };

  std::int64_t epoch_;
  std::int64_t serial_ = 0;
  std::string snapshot_ = "1:1:";
  std::deque<Lent> lent_;
  Clock::time_point next_sweep_;
};

}  // namespace fairfeed::store::postgres
