// A queue, in a folder or in PostgreSQL, that this process alone may change for as long as it holds it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "os/file_lock.h"
#include "store/postgres/leader_lease.h"

namespace fairfeed::store {

/// Throws text::InputError for a URL of anything but PostgreSQL, which would otherwise be made a folder.
void check_queue_name(std::string_view flag, const std::string& queue);

/// The queue is made if it is absent. Each is empty if a server or a run keeps it.
class QueueLock {
 public:
  /// It waits its turn among other commands.
  static std::optional<QueueLock> for_a_command(const std::string& queue, std::chrono::milliseconds patience);

  /// A folder must exist.
  static std::optional<QueueLock> for_a_run(const std::string& queue);

  [[nodiscard]] Database& database() { return lease_ ? lease_->database() : database_.value(); }

  /// Long enough to outwait a holder that has just been killed.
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
