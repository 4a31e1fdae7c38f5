// Results as one page of HTML, whose size does not depend on the number of jobs. web/ has its other half.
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
  /// The users with the most run time get a row each, and the others share one.
  Page(std::span<const sim::Job> jobs, std::size_t users);

  /// Once for each policy, in their order.
  void add(const sim::Schedule& schedule);

  [[nodiscard]] std::string html(const Results& results) const;

  /// The JSON that it draws.
  [[nodiscard]] std::string data_of(const Results& results) const;

 private:
  [[nodiscard]] std::string timeline_of(const sim::Schedule& schedule) const;
  [[nodiscard]] std::string waits_of(const sim::Schedule& schedule) const;

  std::vector<sim::UserId> shown_;
  std::size_t others_ = 0;
  std::vector<std::size_t> row_of_;  // by sim::UserId
  std::vector<std::string> charts_;  // members of JSON, for each policy
};

}  // namespace fairfeed::report
