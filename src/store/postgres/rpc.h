// Requests to the server that leads a queue, and its answers, carried by the database.
//
// So a standby or a command needs no address for the leader, no route to it and no secret but the database's.
// A request is for one epoch, and its row is deleted as the leader takes it. One that is still there after
// that epoch was never acted on, and can go to the next leader. Notifications only say when to look.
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

/// One of them is empty. Whoever can post a letter could change the tables, so the account is taken on trust.
struct Sender {
  std::string account;
  std::string token_hash;
};

struct Request {
  Sender from;
  std::string method;  ///< empty to say that nobody awaits the answer to this number any more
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
  static constexpr int none = 0;  ///< the letter may or may not have been acted on

  RequestId to;
  int status = none;
  std::string body;
  bool is_json = true;
  std::optional<int> role;  ///< of the token, if that is known
};

class Outbox {
 public:
  Outbox();

  /// Notified when there is an answer.
  [[nodiscard]] std::string channel() const;
  [[nodiscard]] bool is_empty() const { return unsent_.empty() && posted_.empty(); }
  [[nodiscard]] bool has_posted() const { return !posted_.empty(); }

  /// Each number is used once.
  void add(std::int64_t number, Request request);

  /// It is still answered, and soon.
  void hang_up(std::int64_t number);

  /// Posts what the seat's holder can take, and returns the answers that have come.
  std::vector<Answer> exchange(Database& database, const Leader& leader);

  /// Answers those that have waited that long for a leader.
  std::vector<Answer> give_up_unsent(std::chrono::milliseconds patience);

  /// Answers all, as when the connection is lost.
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

/// An answer that lends something, as a lease does, with what is left in its place if its sender never
/// collects it.
struct Loan {
  Sender to;
  std::string instead;
};

struct Unclaimed {
  std::int64_t sender = 0;
  Sender to;
  std::string body;
};

/// The leader's, for one epoch.
class Inbox {
 public:
  explicit Inbox(std::int64_t epoch) : epoch_(epoch) {}

  std::vector<Delivery> take(Database& database);
  void answer(Database& database, const std::vector<std::pair<Answer, std::optional<Loan>>>& answers);

  /// Takes back the loans that have lain for two seconds, and now and then deletes what nobody will read.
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
