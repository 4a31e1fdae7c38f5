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

class QueueError : public std::runtime_error {
 public:
  QueueError(int status, const std::string& message, std::optional<std::size_t> index = {})
      : runtime_error(message), status_(status), index_(index) {}

  /// The HTTP status; 0 if there was no answer. With that or 504, the request may or may not have taken
  /// effect.
  [[nodiscard]] int status() const { return status_; }

  /// The request was at fault, and changed nothing. Otherwise it is worth trying again.
  [[nodiscard]] bool is_refusal() const { return status_ >= 400 && status_ < 500; }

  /// Of the job that was refused, among several.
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

  /// An empty member is taken from FAIRFEED_SERVER, FAIRFEED_QUEUE, FAIRFEED_TOKEN or FAIRFEED_CACERT.
  struct Address {
    std::string server{};  ///< a URL; or several, with commas, to move on from one that fails
    std::string queue{};   ///< a folder, or a postgresql:// URL
    std::string token{};
    std::string cacert{};  ///< a file of the certificates to trust, in place of the system's
  };

  /// It has `args`, or a `command` for sh, or else is a `payload` for a program.
  struct Job {
    std::vector<std::string> args{};
    std::string command{};
    std::string payload{};
    std::string user{};  ///< by default, the caller
    std::string folder{};
    std::string key{};  ///< with one, submitting again is safe
    std::string batch{};
    std::int64_t priority = 0;
    int retries = 0;
    Seconds timeout{};
    std::map<std::string, std::string> labels{};
    Resources need{};
    std::optional<std::chrono::system_clock::time_point> at{};
    std::vector<Id> after{};
  };

  struct Status {
    Id id = 0;
    std::string state;  ///< held, queued, running, done, failed or cancelled
    int attempts = 0;
    std::string reason;  ///< how the last attempt ended
  };

  struct Offer {
    std::string worker{};  ///< a name of its own; needed with `has`
    Resources has{};
    std::size_t max = 1;
    Seconds wait{30};
    Seconds lease{30};  ///< each lasts this long after each heartbeat
  };

  struct Lease {
    Id id = 0;
    std::string token;
    int attempt = 0;
    std::string user;
    std::string payload;
    std::map<std::string, std::string> labels;
    std::map<std::string, std::vector<int>> devices;
    Seconds timeout{};

    /// Under `work`: the job is cancelled, has run past its timeout, or has lost its lease.
    std::stop_token stop;
  };

  Queue();
  explicit Queue(const Address& address);
  Queue(Queue&& other) noexcept;
  Queue& operator=(Queue&& other) noexcept;
  ~Queue();

  /// They are on disk when it returns: all of them, or none. If an answer is lost it asks again, for up to
  /// ten seconds, and no job is stored twice.
  Id submit(const Job& job);
  std::vector<Id> submit(std::span<const Job> jobs);

  Status status(Id id);
  std::string log(Id id);

  /// Until it has ended, or with a `timeout`, until that has passed.
  Status wait(Id id, std::optional<Seconds> timeout = {});

  /// False if it had ended.
  bool cancel(Id id);

  /// Jobs with payloads; none if the wait ran out.
  std::vector<Lease> lease(const Offer& offer);

  // Each returns the tokens of those that are no longer the caller's to run.
  std::vector<std::string> heartbeat(std::span<const Lease> leases);
  std::vector<std::string> complete(std::span<const Lease> leases);
  std::vector<std::string> fail(std::span<const Lease> leases, const std::string& reason);

  /// Handles one job at a time until `stop`, with heartbeats from another thread, and outlasts a restart of
  /// the server. A job is done if `handle` returns, and has failed if that throws or outlasts its timeout.
  void work(const std::function<void(const Lease&)>& handle, const std::stop_token& stop = {});
  void work(const std::function<void(const Lease&)>& handle, const std::stop_token& stop, Offer offer);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fairfeed
