// The one way in which an event loop sleeps.
#pragma once

#include <span>
#include <vector>

#include "os/descriptor.h"

namespace fairfeed::os {

/// A part of a program that waits for descriptors or for a time.
class Waitable {
 public:
  virtual ~Waitable() = default;

  /// Adds the descriptors to watch, and returns the time to wake by.
  virtual Clock::time_point before_sleep(std::vector<pollfd>& events) = 0;
  /// Receives the events that `before_sleep` added.
  virtual void after_sleep(std::span<const pollfd> events) = 0;
};

/// Several parts that are waited for together.
class WaitGroup final : public Waitable {
 public:
  WaitGroup(std::initializer_list<Waitable*> parts = {}) : parts_(parts) {}

  void add(Waitable& part) { parts_.push_back(&part); }
  void remove(Waitable& part) { std::erase(parts_, &part); }

  /// Sleeps until a part has something to do, or `deadline` comes.
  void sleep(Clock::time_point deadline = Clock::time_point::max());

  Clock::time_point before_sleep(std::vector<pollfd>& events) override;
  void after_sleep(std::span<const pollfd> events) override;

 private:
  std::vector<Waitable*> parts_;
  std::vector<std::size_t> event_counts_;  // by part
};

}  // namespace fairfeed::os
