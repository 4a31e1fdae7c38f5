// How long the jobs of each handler wait and run, and how they end. The figures are kept only in memory.
#pragma once

#include <array>
#include <map>
#include <string>

#include "feeder/job.h"

namespace fairfeed::queue {

struct Histogram {
  /// The upper bounds of the buckets, in seconds. One more bucket has the rest.
  static constexpr std::array<double, 11> bounds{0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 300, 1'800, 10'800};

  void add(core::Duration time);

  std::array<std::int64_t, bounds.size() + 1> counts{};
  double sum = 0;
};

class HandlerFigures {
 public:
  struct Figures {
    Histogram wait;  ///< From when a job could first have started until its first attempt did.
    Histogram run;
    std::int64_t failed_attempts = 0;
    std::int64_t failed_jobs = 0;
  };

  /// Counts an attempt that has ended. Past limits::max_handlers_in_metrics, new handlers count as "(other)".
  void count(std::string_view handler, const feeder::Result& result);
  [[nodiscard]] const std::map<std::string, Figures, std::less<>>& all() const { return all_; }

 private:
  std::map<std::string, Figures, std::less<>> all_;
};

}  // namespace fairfeed::queue
