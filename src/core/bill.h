// What a job is charged, in each of the ways in which a fair_share node may charge.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/node.h"

namespace fairfeed::core {

/// The estimate of a run time when nothing has ever run. It errs low, since an overrun is charged as it
/// happens.
inline constexpr Duration first_guess{1'000};

/// The largest fraction that a job in `line` takes of any limit at the root.
inline double size_of(const Node& line, const Node& root) {
  if (!root.limit) return 1;
  double size = 0;
  for (const Limit::Stock& stock : root.limit->stocks()) {
    if (stock.capacity > 0)
      size =
          std::max(size, static_cast<double>(shape_of(line)[stock.id]) / static_cast<double>(stock.capacity));
  }
  return std::min(size, 1.0);
}

/// It is at least a millionth, as free jobs would never give up their turn.
inline Cost work_of(double size, Duration time) {
  return Cost::from_millionths(
      std::max<std::int64_t>(std::llround(size * static_cast<double>(time.count())), 1));
}

struct Bill {
  static constexpr Cost nothing = Cost::from_millionths(0);

  /// For starting a job.
  static Bill of(const Job& job) {
    const Node& line = *job.line;
    return {Cost{}, Cost::of(job.billed), job.cost,
            line.meter == nullptr ? nothing : work_of(line.size, job.billed)};
  }

  /// For a running job in `line` whose time is to count as `to` in place of `from`.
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
