// What a job is charged, in each of the ways in which a fair_share node may charge.
#pragma once

#include <algorithm>

#include "core/nodes.h"

namespace fairfeed::core {

/// The run time that is assumed before any job has run. It is low on purpose, since a job that overruns is
/// charged for the extra time as it passes.
inline constexpr Duration first_guess{1'000};

/// Returns size * time, but at least a millionth, since a stream of free jobs would never give up its turn.
inline Cost work_of(double size, Duration time) {
  return Cost::from_millionths(std::max<std::int64_t>(nearest(size * static_cast<double>(time.count())), 1));
}

/// Returns what a waiting job would be charged if it ran for `time`.
inline Cost cost_of(const Job& job, Duration time, Charge charge, const Nodes& nodes) {
  if (!is_for_time(charge)) return charge == Charge::cost ? job.cost : Cost{};
  return charge == Charge::runtime ? Cost::of(time) : work_of(nodes.size_now(*job.line), time);
}

struct Bill {
  static constexpr Cost nothing = Cost::from_millionths(0);

  /// Returns the charges for starting `job`.
  static Bill of(const Job& job) {
    const Node& line = *job.line;
    return {Cost{}, Cost::of(job.billed), job.cost,
            line.meter == nullptr ? nothing : work_of(line.size, job.billed)};
  }

  /// Returns the correction for a running job in `line` whose billed time changes from `from` to `to`.
  static Bill between(const Node& line, Duration from, Duration to) {
    const std::int64_t work = work_of(line.size, to).millionths() - work_of(line.size, from).millionths();
    return {nothing, Cost::of(to - from), nothing, Cost::from_millionths(work)};
  }

  Bill operator-() const { return {-jobs, -runtime, -cost, -work}; }

  [[nodiscard]] Cost to(const Node& parent) const {
    const Charge charge = parent.rule->charge;
    if (charge == Charge::jobs) return jobs;
    if (charge == Charge::cost) return cost;
    return charge == Charge::runtime ? runtime : work;
  }

  Cost jobs;
  Cost runtime;
  Cost cost;
  Cost work;
};

}  // namespace fairfeed::core
