// What each user had running and waiting over time, for the page's charts.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "sim/schedule.h"

namespace fairfeed::report {

/// Time is cut into equal *bins*, and a series has the mean of each. The lists are kept as JSON text, which
/// takes less memory than the numbers. web/series.js reads them.
struct Timeline {
  core::Duration begin{};
  core::Duration step{};
  std::size_t bins = 0;

  // Each of these lists has one series for each row.
  std::string running;  ///< as a part of the machine
  std::string jobs_running;
  std::string waiting;
  std::string service;
  std::string entitlement;

  std::string peaks;  ///< one series, of the most jobs that waited at once in each bin
};

/// `row_of` gives each user's row; the last row may hold many. With `may_zoom` there are as many bins as keep
/// the page small, and otherwise as many as a chart shows.
Timeline timeline_of(const sim::Schedule& schedule, std::span<const std::size_t> row_of, std::size_t rows,
                     bool may_zoom);

}  // namespace fairfeed::report
