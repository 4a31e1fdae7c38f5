// A `fairfeed serve` with no workers of its own, and the clients that measure it.
#pragma once

#include <optional>

#include "fairfeed/queue.h"
#include "support/process.h"
#include "support/scratch.h"

namespace fairfeed::bench {

class Served {
 public:
  /// Of a new folder, on its socket.
  Served();

  /// Of that folder or database, on a port.
  Served(const std::string& url, const std::vector<std::string>& flags);

  /// Kills it if it is running, and waits until the new one answers.
  void start();

  [[nodiscard]] const Queue::Address& address() const { return address_; }
  [[nodiscard]] bool is_running() const { return test::is_running(server_.value().pid()); }
  [[nodiscard]] double megabytes() const;  ///< resident, at its peak
  [[nodiscard]] std::int64_t descriptors() const;
  [[nodiscard]] double cpu_seconds() const;

 private:
  [[nodiscard]] std::string about(const char* file) const;

  test::Scratch scratch_;
  std::vector<std::string> command_{FAIRFEED_PROGRAM, "serve", "-j0"};
  Queue::Address address_;
  std::optional<test::Process> server_;
};

/// Each user's are together.
std::vector<Queue::Job> jobs_of(std::size_t count, std::size_t first_user, std::size_t users,
                                const Resources& need = {});

/// In milliseconds, from just before a new user's submit until a worker that is waiting has the job.
double p99_to_start(const Queue::Address& address, int samples,
                    const std::function<void(const std::string& user)>& submit);

}  // namespace fairfeed::bench
