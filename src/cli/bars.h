// The live bars on a terminal, one for each user.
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

/// The cursor rests at the top of the bars, so a worker has only to erase below it before it writes a job's
/// output, and the next frame appears under that.
class Bars {
 public:
  /// True on a terminal that nothing but fairfeed is writing to.
  static bool wanted(const RunOptions& options);

  Bars(const RunOptions& options, const std::filesystem::path& queue, std::vector<store::UserTally> users);
  Bars(const Bars&) = delete;
  Bars& operator=(const Bars&) = delete;

  /// Erases the bars.
  ~Bars();

  void count(const job::Event& event);

  /// Draws a frame if one is due, and returns when the next is. It never waits for a worker.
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
  core::Duration worked_{};  // in this run
};

}  // namespace fairfeed::cli
