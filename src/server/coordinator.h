// Connects a server to the others on its database. It watches the leader lease, takes it when it can, and
// carries requests and replies. It has its own thread, so an unreachable database never blocks the server.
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

/// What the server asks the coordinator to do.
struct Commands {
  std::vector<std::pair<std::int64_t, postgres::Request>> requests;
  std::vector<std::int64_t> hang_ups;
  std::vector<std::pair<postgres::Answer, std::optional<postgres::Loan>>> answers;
  std::unique_ptr<postgres::LeaderLease> lease;  ///< a leader lease to release after sending `answers`
};

/// What the coordinator has to tell the server.
struct Events {
  std::unique_ptr<postgres::LeaderLease> lease;
  bool must_step_down = false;
  std::vector<postgres::Delivery> requests;
  std::vector<postgres::Unclaimed> unclaimed;
  bool may_have_arrivals = false;
  std::vector<postgres::Answer> answers;
  std::optional<std::string> trouble;  ///< a database error, or empty text once it has recovered
  std::optional<std::string> leader;   ///< the new leader's name, if it is another server
};

class Coordinator {
 public:
  /// Connects to the queue's database and starts the thread. Throws if it cannot connect.
  explicit Coordinator(std::string url);

  /// Returns a descriptor that is readable when `take` has events to return.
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

  // Only the coordinator's thread uses these members.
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
