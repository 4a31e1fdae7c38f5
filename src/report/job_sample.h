// The jobs from which the page works out its tables for a range of time.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "sim/schedule.h"

namespace fairfeed::report {

/// It has every job, unless there are too many. Then the users with the most jobs each keep the same number,
/// drawn evenly from their history, and the others keep all of theirs. web/figures.js reads the lists.
class JobSample {
 public:
  static constexpr std::size_t most_jobs = 100'000;

  JobSample() = default;
  /// Takes the jobs of `users` alone, of whom there are at most `most_jobs`.
  JobSample(const sim::Schedule& schedule, std::span<const sim::UserId> users);

  // Each of these is JSON text, with a list for each user. Times are in seconds.

  /// A list has the number of the user's jobs, and then each sampled job's time since the one before.
  [[nodiscard]] const std::string& arrivals() const { return arrivals_; }
  /// A job that never ran has null.
  [[nodiscard]] std::string waits(const sim::Schedule& schedule) const;
  [[nodiscard]] std::string runtimes(const sim::Schedule& schedule) const;

 private:
  std::vector<std::vector<sim::JobId>> jobs_;
  std::string arrivals_ = "[]";
};

}  // namespace fairfeed::report
