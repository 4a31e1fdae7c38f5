// Submits any number of jobs, all or none: in one request if they fit, and otherwise in an upload of several.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/link.h"
#include "job/job.h"

namespace fairfeed::client {

/// Any call may throw a QueueError, whose index counts from the first job added. If this is destroyed before
/// `finish`, the jobs are discarded.
class Upload {
 public:
  explicit Upload(Channel& channel) : channel_(channel) {}
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload();

  /// Returns whether the next `add` will first send the buffered jobs.
  [[nodiscard]] bool is_full() const;
  /// Gives every command this environment. Call it before `add`.
  void set_environment(const job::Environment& environment);
  /// In `after` and `after_any`, the number -N stands for the job that was added N calls earlier.
  void add(const Json& job);
  /// Sends the jobs so far, so that `ids` has theirs. Nobody sees them before `finish`.
  void flush();
  void finish();

  /// Returns whether the server said that the queue, or a user of the jobs, is paused.
  [[nodiscard]] bool is_paused() const { return is_paused_; }

  [[nodiscard]] const std::vector<Queue::Id>& ids() const { return ids_; }

  /// Returns how many of the jobs were not already in the queue.
  [[nodiscard]] std::int64_t added() const { return added_; }

 private:
  void send_part();
  [[nodiscard]] Json with_ids_of_sent(Json job) const;

  Channel& channel_;
  std::vector<std::string> listed_;  // the buffered jobs, as JSON text
  std::string environment_;
  bool is_paused_ = false;
  std::size_t bytes_ = 0;
  std::optional<std::string> number_;
  bool may_discard_ = true;
  std::vector<Queue::Id> ids_;
  std::int64_t added_ = 0;
};

}  // namespace fairfeed::client
