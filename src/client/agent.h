// The loop of a remote worker. It leases jobs for an executor, renews their leases, and sends the server
// their logs and outcomes.
#pragma once

#include <deque>
#include <future>
#include <thread>

#include "client/link.h"
#include "job/executor.h"
#include "job/spool.h"
#include "os/bell.h"
#include "os/log_file.h"

namespace fairfeed::client {

/// To drive it, put it in an os::WaitGroup, and alternate the group's `sleep` with `turn`. The sleep ends
/// when the server or the executor has something new. The agent keeps going across a restart of the server,
/// and `turn` throws a QueueError only if the server refuses the worker.
class Agent final : public os::Waitable {
 public:
  struct Options {
    Json offer;             ///< The worker's description of itself, which is sent in each request for jobs.
    job::LeaseTerms lease;  ///< How long each lease is asked to last. The length must be positive.
    core::Duration wait{};  ///< How long one request waits for a job.
    /// If this is set, the executor's jobs have their records and logs here. The agent then takes over the
    /// jobs that an earlier one left, and leaves its own when it is destroyed.
    std::filesystem::path spool;
    std::function<void(const std::string&)> warn = [](const std::string&) {};
    std::optional<os::Clock::time_point> leaves;  ///< When its jobs will be stopped, if it has a time limit.
    /// A cluster that evicts a worker signals its jobs and their supervisors too, and they may die first. So
    /// a failure or a loss is reported only after this long, and counts as an interruption if `stop_adopted`
    /// has been called by then.
    core::Duration hold_of_a_failure{};
  };

  Agent(Link link, Options options, job::Executor& executor);

  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override;
  void after_sleep(std::span<const pollfd> events) override;
  void turn();

  /// Tells the server that something else is using these devices.
  void pass_over(const job::Devices& in_use);
  /// Call this when the worker is stopping its jobs. It stops those that were taken over, which the executor
  /// does not know of.
  void stop_adopted();

  /// Stops asking for jobs. The agent is drained once it has sent the last job's outcome.
  void drain() { is_draining_ = true; }
  [[nodiscard]] bool is_drained() const { return is_draining_ && jobs_.empty() && !reply_.valid(); }

  [[nodiscard]] bool has_jobs() const { return !jobs_.empty(); }
  [[nodiscard]] bool is_polling() const { return reply_.valid(); }
  /// Returns why a request has failed, unless the server has answered a poll since.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  struct Job {
    std::string lease;
    int attempt = 0;
    bool has_terminal = false;
    bool is_adopted = false;
    os::Clock::time_point started = os::Clock::now();
    os::Clock::time_point confirmed = started;  // when the server last said that the lease was held
    std::deque<std::string> typed;              // what its terminal has yet to take
    std::int64_t log_sent = 0;
    bool has_more_log = false;
    bool is_lost = false;
    std::optional<job::Outcome> outcome;
    std::optional<os::Clock::time_point> held_until;  // see Options::hold_of_a_failure
  };

  void adopt();
  void look_at_adopted();
  void collect();
  void pass_on(const Json& reply, job::JobId number, Job& job);
  void interrupt(job::JobId number, job::Stop how);
  [[nodiscard]] core::Duration heartbeat_interval() const;
  [[nodiscard]] os::LogFile log_of(job::JobId number) const;
  void ask_for_more();
  void take_reply();
  [[nodiscard]] bool is_ready_to_report(const Job& job) const;
  void tell_server();
  void heartbeat();
  bool send_log(job::JobId number, Job& job);
  void give_up_lapsed();  // stops the jobs whose leases may expire before the server can be reached
  void forget(job::JobId number);
  void note(const QueueError& error);  // throws a refusal, and warns once of any other error

  Link link_;
  Options options_;
  job::Executor& executor_;
  std::optional<job::Spool> spool_;
  // A job may be leased again while its old attempt is ending. So the executor does not get the queue's id,
  // but a new JobId for each lease, which is counted by `started_`. These are the keys here.
  std::map<job::JobId, Job> jobs_;
  std::int64_t started_ = job::wall_now().time_since_epoch().count();  // past any earlier agent's numbers
  os::Clock::time_point next_look_ = os::Clock::time_point::max();     // at the adopted jobs
  os::Clock::time_point next_heartbeat_;
  os::Clock::time_point next_try_;
  bool has_more_to_send_ = false;
  bool is_waiting_to_try_ = false;
  std::string failure_;
  bool is_stopping_ = false;
  bool is_draining_ = false;

  // A request for jobs blocks on its own thread, so that the running jobs' leases are still renewed.
  Link polling_;
  os::Bell answered_;
  bool is_answered_ = false;
  std::future<std::string> reply_;
  std::jthread poller_;
};

/// Parses the reply to a request for leases. Throws a QueueError if it is malformed.
std::vector<job::Launch> launches_in(std::string reply);

}  // namespace fairfeed::client
