// Take jobs from a queue on this machine, through shared memory. Link with fairfeed::worker.
//
//   fairfeed::Worker worker{"my-queue"};
//   while (const auto job = worker.take()) worker.finish(handle(job->command));
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

namespace fairfeed {

/// One worker, which holds one job at a time. It is not thread-safe: give each thread its own.
///
/// Delivery is at least once. If a Worker is destroyed, or its process dies, while it holds a job, the job
/// goes to another worker as a new attempt.
class Worker {
 public:
  /// The views are valid until `finish`.
  struct Job {
    std::string_view id;
    std::string_view user;
    std::string_view command;
    int attempt = 1;
    std::chrono::microseconds timeout{};  ///< zero for none; a job that is finished after it has timed out
  };

  /// Joins the feeder that is serving the folder `queue`, which must run under the same account.
  /// Throws std::runtime_error if there is none, or if it is of a release with another slot format.
  explicit Worker(const std::filesystem::path& queue);

  Worker(Worker&& other) noexcept;
  Worker& operator=(Worker&& other) noexcept;
  ~Worker();

  /// Waits for the next job. Returns nothing once the feeder has stopped.
  /// Throws std::logic_error if the last job is not finished.
  std::optional<Job> take();

  /// Ends the job: done if `exit_code` is 0, and otherwise failed, or retried if it has retries left.
  /// Throws std::logic_error if no job is held.
  void finish(int exit_code = 0);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fairfeed
