// One libpq connection, with pipelined statements, waits that can be abandoned, and notifications.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "store/postgres/wire.h"

struct pg_conn;

namespace fairfeed::store::postgres {

struct Command {
  std::string sql;
  Parameters parameters;
};

/// Any call may throw a DatabaseError, whose message never contains the password.
class Connection {
 public:
  /// Throws text::InputError for a URL that libpq would misread.
  explicit Connection(const std::string& url);

  /// Runs the commands in one round trip, as one transaction if none is open. Throws the first error.
  std::vector<Rows> exchange(std::vector<Command> commands);
  /// These are the two halves of `exchange`. No other call may come between them.
  void send(std::vector<Command> commands);
  std::vector<Rows> receive();
  /// Takes in what has come since `send`, without waiting. Returns whether `receive` would have to wait.
  bool awaits_more();
  /// Returns the descriptor that becomes readable when more has come.
  [[nodiscard]] int fd() const;

  /// Runs a script. Outside a transaction it must name each table's schema, as a pooler keeps no search path.
  void execute(const char* script);

  /// Returns the URL without its password.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Returns whether the server has a transaction open on this connection.
  [[nodiscard]] bool in_transaction() const;
  [[nodiscard]] bool is_lost() const { return lost_; }

  /// Returns whether the connection goes through a pooler. If so, it has no session state or notifications.
  [[nodiscard]] bool is_pooled() const { return pooled_; }
  void listen(const std::string& channel);

  /// Returns when to poll even if no notification comes. Behind a pooler, where none ever comes, that is
  /// within 50 ms, and sooner if `last_busy` is recent.
  [[nodiscard]] std::chrono::steady_clock::time_point next_look(
      std::chrono::steady_clock::time_point last_busy) const;

  /// Returns the channels that have been notified since the last call. If there are none, it waits for a
  /// notification, until the time `until`, or until the descriptor `other` is readable.
  std::set<std::string> notified(std::chrono::steady_clock::time_point until, int other = -1);

  /// This is called every 100 ms while the database is silent. False, or a throw, drops the connection.
  std::function<bool(std::chrono::milliseconds silence)> keep_waiting;

 private:
  void greet();
  bool send_one(Command& command);
  Rows next_result();
  Rows whole_result();
  void take_input();
  void await(bool to_write);
  [[noreturn]] void lose(std::string_view cause);
  [[noreturn]] void fail(const Rows& result);

  struct Sent {
    std::string sql;
    bool is_prepared_first = false;
    bool is_wanted = true;  // false for the settings that `send` adds itself
  };

  std::vector<Sent> sent_;
  std::deque<Rows> early_results_;  // those that `awaits_more` has taken from libpq
  std::string name_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  std::unordered_map<std::string, std::string> prepared_;  // each prepared statement's name, by its SQL
  std::size_t names_used_ = 0;
  std::string last_error_;  // a pooler may send an error, and then close the connection
  bool pooled_ = false;
  bool lost_ = false;
};

/// Returns the command that applies a queue's settings to the session, or only to the open transaction.
Command settings_for(bool one_transaction);

}  // namespace fairfeed::store::postgres
