// An exclusive lock on a queue, in a folder or in PostgreSQL. Only the holder may change the queue.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "os/file_lock.h"
#include "store/postgres/leader_lease.h"

namespace fairfeed::store {

/// Throws text::InputError if `queue` looks like a URL but not PostgreSQL's. It would be taken for a folder.
void check_queue_name(std::string_view flag, const std::string& queue);

/// Each factory creates the queue if it is absent, and returns nothing if a server or a run holds the lock.
class QueueLock {
 public:
  /// Takes the lock for a command. It waits for other commands, and up to `patience` for a server or a run.
  static std::optional<QueueLock> for_a_command(const std::string& queue, std::chrono::milliseconds patience);

  /// Takes the lock for `fairfeed run`. If `queue` is a folder, that must already exist.
  static std::optional<QueueLock> for_a_run(const std::string& queue);

  [[nodiscard]] Database& database() { return lease_ ? lease_->database() : database_.value(); }

  /// Returns how long the lock can stay held after its holder is killed.
  static std::chrono::milliseconds time_to_let_go(const std::string& queue);

 private:
  static std::optional<QueueLock> in_folder(const std::string& folder, std::chrono::milliseconds patience);
  static std::optional<QueueLock> in_database(const std::string& url, postgres::Use use,
                                              std::chrono::milliseconds patience);

  std::optional<os::FileLock> in_line_;
  std::optional<os::FileLock> sole_use_;
  std::optional<Database> database_;
  std::unique_ptr<postgres::LeaderLease> lease_;
};

}  // namespace fairfeed::store
