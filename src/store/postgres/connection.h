// One libpq connection: many statements in a round trip, waits that can be given up, and notifications.
#pragma once

#include <chrono>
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

/// Each call throws a DatabaseError, which never has the password in it.
class Connection {
 public:
  /// Throws text::InputError for a URL that libpq would misread.
  explicit Connection(const std::string& url);

  /// Sends them all before it waits. Outside a transaction they are one. It throws the first error.
  std::vector<Rows> exchange(std::vector<Command> commands);
  /// The two halves of `exchange`. No other call may come between them.
  void send(std::vector<Command> commands);
  std::vector<Rows> receive();

  /// Outside a transaction, a script must name the schema of each table.
  void execute(const char* script);

  /// Its URL, with no password.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// On the server's side.
  [[nodiscard]] bool in_transaction() const;
  [[nodiscard]] bool is_lost() const { return lost_; }

  /// Behind a pooler it keeps nothing in its session, and so hears no notification.
  [[nodiscard]] bool is_pooled() const { return pooled_; }
  void listen(const std::string& channel);

  /// When one who awaits a notification should look regardless. Behind a pooler that is soon, and the sooner
  /// for having been busy lately.
  [[nodiscard]] std::chrono::steady_clock::time_point next_look(
      std::chrono::steady_clock::time_point last_busy) const;

  /// The channels that have been notified since the last call. If there are none, it waits for one until
  /// then, or until `other` is readable.
  std::set<std::string> notified(std::chrono::steady_clock::time_point until, int other = -1);

  /// Asked ten times a second while the database is silent. If it says no, or throws, the connection is lost.
  std::function<bool(std::chrono::milliseconds silence)> keep_waiting;

 private:
  void greet();
  bool send_one(Command& command);
  Rows next_result();
  void take_input();
  void await(bool to_write);
  [[noreturn]] void lose(std::string_view cause);
  [[noreturn]] void fail(const Rows& result);

  struct Sent {
    std::string sql;
    bool is_prepared_first = false;
    bool is_wanted = true;  // by the caller
  };

  std::vector<Sent> sent_;
  std::string name_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  std::unordered_map<std::string, std::string> prepared_;  // by text
  std::size_t names_used_ = 0;
  std::string last_error_;  // a pooler may give one, and then hang up
  bool pooled_ = false;
  bool lost_ = false;
};

/// Makes the session, or the rest of the transaction, one for a queue.
Command settings_for(bool one_transaction);

}  // namespace fairfeed::store::postgres
