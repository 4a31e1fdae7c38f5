// Wakes the threads that wait for a task.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>

#include "fairfeed/settings.h"

namespace fairfeed::library {

/// A condition variable with its own mutex. No other lock is taken under that mutex, so a scheduler can ring
/// another's bell through a shared pool. A thread makes a Listener before it looks for a task, so it does not
/// miss a ring between looking and waiting.
class Bell {
 public:
  class Listener {
   public:
    explicit Listener(Bell& bell) : bell_(bell) {
      ++bell.listeners_;
      heard_ = bell.rings_;
    }
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener() { --bell_.listeners_; }

    void wait(std::optional<Clock::time_point> deadline) {
      std::unique_lock lock{bell_.mutex_};
      const auto rung = [&] { return bell_.rings_ != heard_; };
      if (deadline) {
        bell_.rung_.wait_until(lock, *deadline, rung);
      } else {
        bell_.rung_.wait(lock, rung);
      }
    }

   private:
    Bell& bell_;
    std::uint64_t heard_;
  };

  void ring_one() {
    if (ring()) rung_.notify_one();
  }
  void ring_all() {
    if (ring()) rung_.notify_all();
  }

 private:
  bool ring() {
    if (listeners_ == 0) return false;
    const std::lock_guard lock{mutex_};
    ++rings_;
    return true;
  }

  std::atomic<std::size_t> listeners_;
  std::atomic<std::uint64_t> rings_;
  std::mutex mutex_;
  std::condition_variable rung_;
};

}  // namespace fairfeed::library
