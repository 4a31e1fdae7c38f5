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
  /// A job to run. Its string views are valid until `finish`.
  struct Job {
    std::string_view id;
    std::string_view user;
    std::string_view command;
    int attempt = 1;
    /// Zero for none; a job finished later than this counts as timed out.
    std::chrono::microseconds timeout{};
  };

  /// Connects to the feeder (the process that hands out jobs) of the queue in the folder `queue`. The feeder
  /// must run under the same account. Throws std::runtime_error if there is none, or if it is from a release
  /// with a different shared-memory format.
  explicit Worker(const std::filesystem::path& queue);

  Worker(Worker&& other) noexcept;
  Worker& operator=(Worker&& other) noexcept;
  ~Worker();

  /// Waits for the next job and returns it. Returns nullopt once the feeder has stopped. Throws
  /// std::logic_error if `finish` has not been called for the previous job.
  std::optional<Job> take();

  /// Reports the result of the current job. It is done if `exit_code` is 0. Otherwise it is retried if it has
  /// retries left, and fails if not. Throws std::logic_error if no job is held.
  void finish(int exit_code = 0);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fairfeed
