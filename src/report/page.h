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
  // What is drawn of one policy. The lists are in JSON already, as that takes less room than their numbers.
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
  std::vector<std::size_t> row_of_;  // by sim::UserId
  std::vector<Charts> charts_;       // by policy
};

}  // namespace fairfeed::report
