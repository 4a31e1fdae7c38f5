// Where a shared queue keeps what its jobs print: a file for each attempt that prints anything.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "feeder/job.h"

namespace fairfeed::queue {

class Logs {
 public:
  Logs(std::filesystem::path folder, std::int64_t limit) : folder_(std::move(folder)), limit_(limit) {}

  [[nodiscard]] std::int64_t limit() const { return limit_; }

  [[nodiscard]] std::filesystem::path path_of(feeder::JobId job, int attempt) const {
    const auto id = static_cast<std::int64_t>(job);
    return folder_ / std::to_string(id / jobs_in_a_folder) /
           (std::to_string(id) + "." + std::to_string(attempt));
  }

  void remove(feeder::JobId job, int attempts) const {
    std::error_code absent_or_not_empty;
    bool any = false;
    for (int attempt = 1; attempt <= attempts; ++attempt)
      any = std::filesystem::remove(path_of(job, attempt), absent_or_not_empty) || any;
    if (any) std::filesystem::remove(path_of(job, 0).parent_path(), absent_or_not_empty);
  }

 private:
  static constexpr std::int64_t jobs_in_a_folder = 10'000;

  std::filesystem::path folder_;
  std::int64_t limit_;
};

}  // namespace fairfeed::queue
