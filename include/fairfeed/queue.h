// A client and a worker for a shared queue, over its HTTP API. Link with fairfeed::client.
//
//   fairfeed::Queue queue;  // FAIRFEED_SERVER, FAIRFEED_QUEUE, or the default one
//   const auto id = queue.submit({.payload = "resize 17.jpg"});
//   queue.work([](const fairfeed::Queue::Lease& job) { handle(job.payload); });
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#include "fairfeed/resources.h"

namespace fairfeed {

/// Thrown when the server rejects a request, fails, or cannot be reached.
class QueueError : public std::runtime_error {
 public:
  QueueError(int status, const std::string& message, std::optional<std::size_t> index = {})
      : runtime_error(message), status_(status), index_(index) {}

  /// Returns the HTTP status, or 0 if the server did not answer. After 0 or 504, the request may or may not
  /// have taken effect.
  [[nodiscard]] int status() const { return status_; }

  /// Returns true if the server rejected the request (a 4xx status), which then changed nothing. Any other
  /// error is worth a retry.
  [[nodiscard]] bool is_refusal() const { return status_ >= 400 && status_ < 500; }

  /// Returns the position of the rejected job among those passed to `submit`, if one job was at fault.
  [[nodiscard]] std::optional<std::size_t> index() const { return index_; }

 private:
  int status_;
  std::optional<std::size_t> index_;
};

/// One connection to a running `fairfeed serve`. It is not thread-safe: give each thread its own. Any call
/// may throw QueueError. Text is UTF-8.
class Queue {
 public:
  using Id = std::int64_t;
  using Seconds = std::chrono::duration<double>;

  /// Says where the queue is. An empty member is read from the environment: FAIRFEED_SERVER, FAIRFEED_QUEUE,
  /// FAIRFEED_TOKEN or FAIRFEED_CACERT.
  struct Address {
    std::string server{};  ///< a URL, or several separated by commas for failover
    std::string queue{};   ///< a folder, or a postgresql:// URL
    std::string token{};
    std::string cacert{};  ///< a file of the certificates to trust, instead of the system's
  };

  /// A job to submit. Set one of `args` (a program and its arguments), `command` (a line for sh) or `payload`
  /// (text for a program of yours, which receives it from `lease` or `work`).
  struct Job {
    std::vector<std::string> args{};
    std::string command{};
    std::string payload{};
    std::string user{};    ///< the user who is charged; by default, the caller
    std::string folder{};  ///< the working directory
    std::string key{};     ///< an idempotency key: submitting it again adds no second job
    std::string batch{};   ///< a name for a group of jobs
    std::int64_t priority = 0;
    int retries = 0;  ///< further attempts after a failure
    Seconds timeout{};
    std::map<std::string, std::string> labels{};
    Resources need{};                                           ///< the resources that it needs of its worker
    std::optional<std::chrono::system_clock::time_point> at{};  ///< the earliest time at which it may start
    std::vector<Id>
        after{};  ///< the jobs that must succeed first; -N is the job N places earlier in the same submit
    bool preemptible = false;  ///< it may be stopped, and run again later, for a user far below their share
    std::optional<Seconds>
        grace{};                  ///< how long it has to end once it is told to stop; by default two seconds
    std::vector<Id> after_any{};  ///< the jobs that must have ended first, in any way
    std::vector<std::string> after_batch{};      ///< your batches that must succeed first
    std::vector<std::string> after_any_batch{};  ///< your batches that must have ended first
    std::int64_t max_running = 0;                ///< the most jobs of its batch that run at once
    std::map<std::string, std::string> env{};    ///< environment variables for a command
    std::string output{};                        ///< a file for a command's output, in place of its log
    std::string on_end{};                        ///< a line for sh, to run when it has ended in any way
    std::string handler{};  ///< only a worker that lists this, or lists no handlers, gets the payload
    std::string
        unique_key{};    ///< while a job with this key is unfinished, submitting it again adds no second job
    Seconds debounce{};  ///< with `unique_key`: it waits this long, and a later job with that key replaces it
    std::string sequence{};            ///< a user's jobs of one sequence run one at a time, in order
    std::optional<Seconds> backoff{};  ///< the pause before its first retry, which then doubles
    std::optional<Seconds> max_backoff{};
    std::optional<double> jitter{};  ///< each pause is lengthened by a random part, up to this, of itself
  };

  struct Status {
    Id id = 0;
    std::string state;  ///< held, queued, running, done, failed or cancelled
    int attempts = 0;
    std::string reason;  ///< how the last attempt ended
  };

  /// Describes a worker that asks for jobs.
  struct Offer {
    std::string worker{};                 ///< the worker's unique name; required if `has` is set
    Resources has{};                      ///< the resources that the worker offers
    std::size_t max = 1;                  ///< the most jobs to lease in one call
    Seconds wait{30};                     ///< how long to wait if no job is ready
    Seconds lease{30};                    ///< how long a lease lasts, from its start or its latest heartbeat
    std::vector<std::string> handlers{};  ///< if there are any, it gets only the jobs of these handlers
  };

  /// One attempt at a job. It is the caller's to run until the lease expires.
  struct Lease {
    Id id = 0;
    std::string token;
    int attempt = 0;
    std::string user;
    std::string payload;
    std::map<std::string, std::string> labels;
    std::map<std::string, std::vector<int>> devices;
    Seconds timeout{};

    /// Set only by `work`, which requests a stop when the job is cancelled, runs past its timeout, or may
    /// have lost its lease.
    std::stop_token stop;
    std::string handler{};
  };

  Queue();
  explicit Queue(const Address& address);
  Queue(Queue&& other) noexcept;
  Queue& operator=(Queue&& other) noexcept;
  ~Queue();

  /// Submits the jobs and returns their ids. Either all of them are on disk when it returns, or none is
  /// stored. If a reply is lost, it retries for up to ten seconds, and no job is stored twice.
  Id submit(const Job& job);
  std::vector<Id> submit(std::span<const Job> jobs);

  /// From now on, submitted commands get this process's environment and umask as they are now, as under
  /// `fairfeed submit`. They never get a fairfeed token.
  void carry_environment();

  /// Returns the job's current state.
  Status status(Id id);
  /// Returns the job's output so far.
  std::string log(Id id);
  /// Returns what a job that is done returned, or its output if its worker gave no result.
  std::string result(Id id);

  /// Waits until the job has ended or `timeout` has passed, and returns the job's state at that point.
  Status wait(Id id, std::optional<Seconds> timeout = {});

  /// Cancels the job. Returns false if it had already ended.
  bool cancel(Id id);

  /// Leases up to `offer.max` jobs that have payloads. Returns an empty list if none became available within
  /// `offer.wait`.
  std::vector<Lease> lease(const Offer& offer);

  // `heartbeat` extends the leases, `complete` reports their jobs as done, and `fail` reports them as failed.
  // Each returns the tokens of the leases that the caller no longer holds. `heartbeat` also returns those of
  // cancelled jobs, which the caller should stop.
  std::vector<std::string> heartbeat(std::span<const Lease> leases);
  std::vector<std::string> complete(std::span<const Lease> leases);
  /// Also stores a result for each of the jobs, in the same commit.
  std::vector<std::string> complete(std::span<const Lease> leases, std::span<const std::string> results);
  std::vector<std::string> fail(std::span<const Lease> leases, const std::string& reason);

  /// Leases one job at a time and calls `handle` on it, until `stop` is requested. Another thread sends the
  /// heartbeats, and the loop survives a restart of the server. A job is done if `handle` returns. It has
  /// failed if `handle` throws a std::exception or runs past the job's timeout.
  void work(const std::function<void(const Lease&)>& handle, const std::stop_token& stop = {});
  void work(const std::function<void(const Lease&)>& handle, const std::stop_token& stop, Offer offer);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fairfeed
