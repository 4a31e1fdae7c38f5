// Reads a job's log from a server, as it grows and from one attempt to the next.
#pragma once

#include <functional>

#include "client/link.h"

namespace fairfeed::client {

class LogReader {
 public:
  /// It starts at the beginning of the latest attempt.
  LogReader(Channel& channel, std::int64_t job);

  /// Reads that attempt, and no later one.
  void keep_to(int attempt);
  void start_at_last(std::int64_t lines) { last_lines_ = lines; }

  /// Returns the next bytes, which are empty if there are none for now. A notice stands for any that were
  /// dropped.
  std::string read();
  /// Call this when `read` gives nothing. It asks for the job's state, and returns whether the log is
  /// complete.
  bool is_over();
  /// Passes on the log until it is complete.
  void follow(const std::function<void(std::string_view)>& take);

  [[nodiscard]] bool has_missed_some() const { return has_missed_some_; }
  [[nodiscard]] int attempt() const { return attempt_; }
  /// Returns the job as the server last showed it.
  [[nodiscard]] const Json& job() const { return job_; }

 private:
  Channel& channel_;
  std::string path_;
  Json job_;
  int attempt_;
  bool keeps_to_attempt_ = false;
  bool has_missed_some_ = false;
  std::int64_t offset_ = 0;
  std::optional<std::int64_t> last_lines_;
};

}  // namespace fairfeed::client
