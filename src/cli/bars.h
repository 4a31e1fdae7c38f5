// The progress bars that `fairfeed run` draws on a terminal, one for each user.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "cli/run_options.h"
#include "job/job.h"
#include "os/file_lock.h"
#include "store/summary.h"

namespace fairfeed::cli {

/// Between frames the cursor stays at the top of the bars. A worker erases from there down before it writes a
/// job's output, and the next frame is drawn below that output.
class Bars {
 public:
  /// Returns true if standard error is a terminal, unless jobs' output is piped to another program.
  static bool wanted(const RunOptions& options);

  Bars(const RunOptions& options, const std::filesystem::path& queue, std::vector<store::UserTally> users);
  Bars(const Bars&) = delete;
  Bars& operator=(const Bars&) = delete;

  /// Erases the bars.
  ~Bars();

  void count(const job::Event& event);

  /// Draws a frame if one is due and no worker is writing. Returns when the next frame is due.
  os::Clock::time_point draw();

 private:
  [[nodiscard]] std::vector<std::string> frame(std::size_t rows, std::size_t columns) const;
  [[nodiscard]] std::vector<std::size_t> users_shown(std::size_t most) const;
  [[nodiscard]] double busy_workers() const;

  const RunOptions& options_;
  os::FileLock output_lock_;
  std::vector<store::UserTally> users_;
  std::unordered_map<std::string_view, store::UserTally*> by_name_;
  os::Clock::time_point next_frame_;
  os::Clock::time_point start_ = os::Clock::now();
  os::Clock::time_point last_end_;
  core::Duration worked_{};  // the total run time of the attempts that have ended in this run
};

}  // namespace fairfeed::cli
