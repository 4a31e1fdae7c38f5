#include "os/wait.h"

#include <algorithm>
#include <chrono>

namespace fairfeed::os {

void WaitGroup::sleep(Clock::time_point deadline) {
  std::vector<pollfd> events;
  const Clock::time_point wanted = before_sleep(events);
  wait_for(events, std::min({wanted, deadline, Clock::now() + std::chrono::hours{1}}));
  after_sleep(events);
}

Clock::time_point WaitGroup::before_sleep(std::vector<pollfd>& events) {
  Clock::time_point deadline = Clock::time_point::max();
  event_counts_.clear();
  for (Waitable* part : parts_) {
    const std::size_t before = events.size();
    deadline = std::min(deadline, part->before_sleep(events));
    event_counts_.push_back(events.size() - before);
  }
  return deadline;
}

void WaitGroup::after_sleep(std::span<const pollfd> events) {
  for (std::size_t part = 0; part < event_counts_.size(); ++part) {
    parts_[part]->after_sleep(events.first(event_counts_[part]));
    events = events.subspan(event_counts_[part]);
  }
}

}  // namespace fairfeed::os
