// What `fairfeed run` prints at the end.
#pragma once

#include <vector>

#include "cli/run_options.h"
#include "feeder/feeder.h"
#include "store/database.h"
#include "store/summary.h"

namespace fairfeed::cli {

class Summary {
 public:
  Summary(store::Database& queue, const RunOptions& options, core::Duration elapsed);

  /// Prints the table of users and the first failures to standard error.
  void print_text() const;

  /// Prints every user and every failure to standard output. `folder` is empty if the queue is not kept.
  void print_json(const feeder::Counts& counts, const std::string& folder) const;

  /// Returns each user's mean run time in seconds. Times under 50 ms count as 50 ms, as they are mostly
  /// noise.
  [[nodiscard]] std::vector<double> mean_runtimes() const;

  [[nodiscard]] const store::UserTally& total() const { return total_; }

 private:
  [[nodiscard]] std::string user_table() const;
  [[nodiscard]] std::string failure_list() const;

  store::Database& queue_;
  const RunOptions& options_;
  core::Duration elapsed_;
  std::vector<store::UserTally> users_;
  store::UserTally total_;
};

}  // namespace fairfeed::cli
