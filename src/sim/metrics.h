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
  std::size_t stops = 0;  ///< how often a job was preempted
  double lost_work = 0;   ///< what that cost, as a part of the jobs' own work
  std::size_t cut = 0;    ///< the jobs that were ended at the policy's max_runtime
};

/// Returns, by UserId, the sum of each job's run time times its size. It is zero only if no job of the user
/// ran.
std::vector<core::Int128> work_by_user(const Schedule& schedule);

/// Returns, by UserId, whether each user has at least the average user's work. The others are *light*.
std::vector<bool> heavy_users(const Schedule& schedule);

/// Computes a schedule's figures. If `heavy` is empty, Metrics::light and Metrics::heavy stay empty.
Metrics measure(const Schedule& schedule, const std::vector<bool>& heavy = {});

/// Jain's index of service / entitlement. Each user is weighted by its entitlement, so one who waited for a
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

  /// Returns the waits of one user's jobs. The caller may reorder them.
  std::span<Duration> of(UserId user) {
    return std::span{waits_}.subspan(starts_[user], starts_[user + 1] - starts_[user]);
  }

  /// Returns the waits of all jobs. Once the caller reorders them, `of` is no longer valid.
  std::span<Duration> all() { return waits_; }

 private:
  std::vector<std::size_t> starts_;
  std::vector<Duration> waits_;
};

/// Returns the index of a percentile among `count` sorted values, by the nearest-rank method.
inline std::size_t position_of(std::size_t percent, std::size_t count) {
  return percent == 0 ? 0 : (count * percent + 99) / 100 - 1;
}

}  // namespace fairfeed::sim
