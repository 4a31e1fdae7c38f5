// Recognises the jobs of a file that an earlier run has put in the queue already.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "feeder/job.h"
#include "store/database.h"

namespace fairfeed::store {

/// Two jobs are the same job if these fields are equal.
struct Identity {
  std::string_view id;
  std::string_view user;
  std::string_view command;

  friend bool operator==(const Identity&, const Identity&) = default;
};

/// Each stored job matches only once, so a file that lists a command three times is three jobs on every run.
/// The object must not outlive the transaction in which it was made.
class EarlierJobs {
 public:
  /// Only stored jobs with ids up to `last` can match.
  EarlierJobs(Database& database, std::int64_t last);

  std::optional<job::JobId> match(const Identity& identity);
  bool matched(job::JobId job);

 private:
  void index_the_rest();

  Database& database_;
  Statement in_order_;
  std::optional<job::JobId> next_;  // the row that in_order_ is on
  bool is_indexed_ = false;         // set once the file's order differs from the stored order
};

}  // namespace fairfeed::store
