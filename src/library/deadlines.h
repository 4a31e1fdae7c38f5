// The deadlines of the queued tasks that have one. They are kept apart, so that other tasks take no more
// room.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "core/node.h"

namespace fairfeed::library {

class Deadlines {
 public:
  [[nodiscard]] bool empty() const { return places_.empty(); }
  [[nodiscard]] std::optional<core::Time> first() const {
    return empty() ? std::nullopt : std::optional{by_time_.begin()->first};
  }

  /// Returns a job whose deadline is not after `now`, or null.
  [[nodiscard]] core::Job* due(core::Time now) const {
    return !empty() && by_time_.begin()->first <= now ? by_time_.begin()->second : nullptr;
  }

  void add(core::Job& job, core::Time time) {
    ByTime one{{time, &job}};
    ByTime::iterator& place = places_[&job];
    place = by_time_.insert(one.extract(one.begin()));  // this last step cannot throw
  }

  void forget(const core::Job& job) noexcept {
    if (const auto place = places_.extract(&job)) by_time_.erase(place.mapped());
  }

 private:
  using ByTime = std::multimap<core::Time, core::Job*>;

  ByTime by_time_;
  std::unordered_map<const core::Job*, ByTime::iterator> places_;
};

}  // namespace fairfeed::library
