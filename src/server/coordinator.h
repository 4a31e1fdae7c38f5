// A server's dealings with the others on its database: it watches the seat, takes it when it can, and carries
// the mail. It has a thread, so that the server never waits for a database that it cannot reach.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "os/bell.h"
#include "store/postgres/rpc.h"

namespace fairfeed::server {

namespace postgres = store::postgres;

/// From the server.
struct Commands {
  std::vector<std::pair<std::int64_t, postgres::Request>> requests;
  std::vector<std::int64_t> hang_ups;
  std::vector<std::pair<postgres::Answer, std::optional<postgres::Loan>>> answers;
  std::unique_ptr<postgres::LeaderLease> lease;  ///< to give up, after those answers
};

/// For the server.
struct Events {
  std::unique_ptr<postgres::LeaderLease> lease;
  bool must_step_down = false;
  std::vector<postgres::Delivery> requests;
  std::vector<postgres::Unclaimed> unclaimed;
  bool may_have_arrivals = false;
  std::vector<postgres::Answer> answers;
  std::optional<std::string> trouble;  ///< with the database; empty text when it is over
  std::optional<std::string> leader;   ///< another server, when that changes
};

class Coordinator {
 public:
  /// Opens the queue, and throws if it cannot.
  explicit Coordinator(std::string url);

  /// Readable when there are tidings.
  [[nodiscard]] int fd() const { return for_server_.fd(); }
  Events take();
  void give(Commands commands);

 private:
  void run(const std::stop_token& stop);
  void connect();
  void run_commands();
  void watch_leader();
  void do_the_leaders_part(bool is_tick);
  void wait();
  void break_off(const std::string& cause);
  void tell(const std::function<void(Events&)>& add);
  void tell(std::vector<postgres::Answer> answers);

  std::mutex mutex_;
  std::vector<Commands> commands_;
  Events events_;
  os::Bell for_server_;
  os::Bell for_thread_;

  // The thread's alone.
  std::string url_;
  std::optional<store::Database> database_;
  postgres::Leader leader_;
  postgres::Outbox outbox_;
  std::optional<postgres::Inbox> inbox_;
  bool server_leads_ = false;
  std::optional<std::int64_t> own_epoch_;
  std::set<std::string> notified_;
  os::Clock::time_point next_tick_;
  os::Clock::time_point last_busy_;

  std::jthread thread_;
};

}  // namespace fairfeed::server
