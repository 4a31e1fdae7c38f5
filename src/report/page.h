// Writes a simulation's results as one HTML page, whose size does not depend on the number of jobs. The
// page's markup and scripts are in web/.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "report/results.h"
#include "sim/schedule.h"

namespace fairfeed::report {

class Page {
 public:
  /// The 1,000 users with the most run time get a row each, and the others share one.
  Page(std::span<const sim::Job> jobs, std::size_t users);

  /// Adds the charts of one policy. Call it once for each, in the order of Results::policies.
  void add(const sim::Schedule& schedule);

  [[nodiscard]] std::string html(const Results& results) const;

  /// Returns the JSON data from which the page draws its charts.
  [[nodiscard]] std::string data_of(const Results& results) const;

 private:
  // The chart data of one policy. The lists are kept as JSON text, which takes less memory than the numbers.
  struct Charts {
    bool has_machine = false;
    core::Duration begin{};
    core::Duration step{};
    std::size_t bins = 0;
    std::string series;
    std::string user_waits;
    std::string waits;
  };

  void add_timeline(const sim::Schedule& schedule, Charts& charts) const;
  void add_waits(const sim::Schedule& schedule, Charts& charts) const;

  std::vector<sim::UserId> shown_;
  std::size_t others_ = 0;
  std::vector<std::size_t> row_of_;  // indexed by sim::UserId
  std::vector<Charts> charts_;       // one for each policy
};

}  // namespace fairfeed::report
