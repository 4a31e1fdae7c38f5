// What some policies did with one trace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sim/metrics.h"

namespace fairfeed::report {

struct Outcome {
  std::string name;   ///< as the user gave it
  std::string label;  ///< shorter, for a heading
  sim::Metrics metrics;
};

/// Rows of the trace that were left out, or were not taken as they stand.
struct Remark {
  std::string_view key;  ///< in JSON
  std::int64_t count = 0;
  std::string text;  ///< printable
  bool skipped = false;
};

struct Results {
  /// Those who have jobs, in their order; if there are more than `most`, those who have the most.
  [[nodiscard]] std::vector<sim::UserId> busiest_users(std::size_t most) const;

  std::string trace;
  std::vector<std::string_view> users;  ///< by sim::UserId
  std::vector<Outcome> policies;        ///< at least one; each ran the same jobs
  std::vector<Remark> remarks;
};

}  // namespace fairfeed::report
