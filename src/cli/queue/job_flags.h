// The flags that describe a job, which `submit`, `shell` and `schedule add` share.
#pragma once

#include "cli/queue/session.h"
#include "job/job.h"

namespace fairfeed::cli {

/// The constructor throws text::InputError for a flag that is wrong. The server checks the rest.
class JobFlags {
 public:
  explicit JobFlags(const QueueFlags& flags);

  /// Returns a job as the API takes it, with all that the flags say but its command.
  [[nodiscard]] const Json& common() const { return common_; }
  /// Returns that with a line for sh as its command.
  [[nodiscard]] Json with_command(const std::string& line) const;
  /// Returns that with the command after `--`, or the payload.
  [[nodiscard]] Json as_given() const;

  /// Returns what commands carry from this shell, and warns of any variable that cannot be carried.
  [[nodiscard]] std::optional<job::Environment> environment() const;

 private:
  const QueueFlags& flags_;
  Json common_ = Json::object();
  std::string enter_;  // the shell's way into a folder whose name JSON cannot carry
};

/// Parses a start time, to seconds since 1970. `where` begins the message if it is wrong.
double time_in(const std::string& value, const std::string& where);

}  // namespace fairfeed::cli
