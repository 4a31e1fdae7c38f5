// The figures of a schedule. docs/simulating.md defines them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "fairfeed/simulation.h"
#include "sim/schedule.h"

namespace fairfeed::sim {

struct ClassFigures : Figures {
  std::size_t users = 0;
};

struct Metrics : OverallFigures {
  std::vector<UserFigures> users;  ///< by UserId
  ClassFigures light;
  ClassFigures heavy;
};

/// By UserId: whether they bring at least as much work as the average user. The others are *light*.
std::vector<bool> heavy_users(const Schedule& schedule);

/// Without `heavy`, the figures of the two classes are left empty.
Metrics measure(const Schedule& schedule, const std::vector<bool>& heavy = {});

/// Jain's index of service over entitlement. Each user weighs as its entitlement, so one who waited for a
/// moment does not count as much as one who waited for a month.
class Fairness {
 public:
  void add(double service, double entitlement) {
    if (entitlement <= 0) return;
    service_ += service;
    entitlement_ += entitlement;
    squares_ += service * (service / entitlement);
  }
  [[nodiscard]] double value() const {
    return squares_ > 0 ? std::min(service_ * service_ / (entitlement_ * squares_), 1.0) : 1;
  }

 private:
  double service_ = 0;
  double entitlement_ = 0;
  double squares_ = 0;
};

/// How long each job waited.
class Waits {
 public:
  explicit Waits(const Schedule& schedule);

  /// The caller may reorder these.
  std::span<Duration> of(UserId user) {
    return std::span{waits_}.subspan(starts_[user], starts_[user + 1] - starts_[user]);
  }

  /// Reordering these mixes the users up.
  std::span<Duration> all() { return waits_; }

 private:
  std::vector<std::size_t> starts_;
  std::vector<Duration> waits_;
};

/// Where a percentile is among `count` sorted values: the lowest with that many per cent at or below it.
inline std::size_t position_of(std::size_t percent, std::size_t count) {
  return percent == 0 ? 0 : (count * percent + 99) / 100 - 1;
}

}  // namespace fairfeed::sim
