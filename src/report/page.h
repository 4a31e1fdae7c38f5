// Writes a simulation's results as one HTML page, whose size has a bound however long the trace is. The
// page's markup and scripts are in web/.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "report/job_sample.h"
#include "report/results.h"
#include "report/series.h"
#include "sim/schedule.h"

namespace fairfeed::report {

class Page {
 public:
  /// A page that does not zoom is smaller, and quicker to make.
  enum class Zoom : std::uint8_t { no, yes };

  explicit Page(Zoom zoom) : zoom_(zoom) {}

  /// Adds the charts of one policy. Call it once for each, in the order of Results::policies.
  void add(const sim::Schedule& schedule);

  [[nodiscard]] std::string html(const Results& results) const;

  /// Returns the JSON data from which the page draws its charts.
  [[nodiscard]] std::string data_of(const Results& results) const;

 private:
  // The chart data of one policy. The lists are JSON text.
  struct Charts {
    bool has_machine = false;
    Timeline timeline;
    std::string user_waits;
    std::string waits;
    std::string job_waits;
    std::string job_runtimes;
  };

  void choose_users(const sim::Schedule& schedule);
  void add_waits(const sim::Schedule& schedule, Charts& charts) const;

  Zoom zoom_;
  std::vector<sim::UserId> listed_;  // the users with the most work come first
  std::size_t charted_ = 0;          // so many of them have a row of their own, and the others share one
  std::size_t users_ = 0;
  std::size_t heavy_ = 0;
  std::vector<std::size_t> row_of_;  // indexed by sim::UserId
  JobSample sample_;
  std::vector<Charts> charts_;  // one for each policy
};

}  // namespace fairfeed::report
