// Any number of jobs that are stored together or not at all: in one request if they fit, else in an upload.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/link.h"

namespace fairfeed::client {

/// A call may throw a QueueError, whose index is among all the jobs. Unless finished, it is discarded.
class Upload {
 public:
  explicit Upload(Channel& channel) : channel_(channel) {}
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload();

  /// Whether the next `add` sends a part.
  [[nodiscard]] bool is_full() const;
  void add(const Json& job);
  void finish();

  [[nodiscard]] const std::vector<Queue::Id>& ids() const { return ids_; }

  /// How many were not in the queue already.
  [[nodiscard]] std::int64_t added() const { return added_; }

 private:
  void send_part();

  Channel& channel_;
  std::vector<std::string> listed_;  // the jobs of the next part, encoded
  std::size_t bytes_ = 0;
  std::optional<std::string> number_;
  bool may_discard_ = true;
  std::vector<Queue::Id> ids_;
  std::int64_t added_ = 0;
};

}  // namespace fairfeed::client
