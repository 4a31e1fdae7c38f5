// Tells an event loop that a task may be able to start.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>

namespace fairfeed::library {

/// Any thread may call it. It has its own mutex, since a shared pool calls it from within other schedulers.
class Waker {
 public:
  explicit Waker(std::function<void()> wake) : wake_(std::move(wake)) {}

  /// Call before each pick. A change that the pick misses then wakes the loop again.
  void arm() { is_armed_ = true; }

  void wake() {
    if (!is_armed_.exchange(false)) return;
    const std::lock_guard lock{mutex_};
    if (wake_) wake_();
  }

  /// Once this returns, the function is not running and will not be called again.
  void retire() {
    const std::lock_guard lock{mutex_};
    wake_ = {};
  }

 private:
  std::atomic<bool> is_armed_ = true;
  std::mutex mutex_;
  std::function<void()> wake_;
};

}  // namespace fairfeed::library
