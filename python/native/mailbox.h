// What a scheduler has to tell Python. The core never calls Python, so Python comes to collect it.
#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <system_error>
#include <utility>
#include <vector>

#include "fairfeed/settings.h"

namespace fairfeed::python {

class Mailbox {
 public:
  using Drops = std::vector<std::pair<std::uint64_t, const char*>>;

  /// If a thread sets this while it waits for a task, a drop on that thread ends the wait.
  static inline thread_local std::stop_source* this_threads_wait = nullptr;

  Mailbox() = default;
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  void add_drop(std::uint64_t id, Drop why) {
    const std::lock_guard lock{mutex_};
    drops_.emplace_back(id, why == Drop::shed ? "shed" : "expired");
    if (this_threads_wait != nullptr) this_threads_wait->request_stop();
  }

  [[nodiscard]] bool has_drops() const {
    const std::lock_guard lock{mutex_};
    return !drops_.empty();
  }

  Drops take_drops() {
    const std::lock_guard lock{mutex_};
    return std::exchange(drops_, {});
  }

  /// Returns a descriptor that `wake` makes readable. It is made on the first call, and starts readable.
  int descriptor() {
    if (descriptor_ < 0) descriptor_ = ::eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "cannot make an eventfd");
    return descriptor_;
  }

  void wake() const {
    if (descriptor_ >= 0) ::eventfd_write(descriptor_, 1);
  }

  void clear_wake() const {
    eventfd_t count = 0;
    if (descriptor_ >= 0) ::eventfd_read(descriptor_, &count);
  }

 private:
  mutable std::mutex mutex_;
  Drops drops_;
  std::atomic<int> descriptor_ = -1;
};

}  // namespace fairfeed::python
