// A queue, in a folder or in PostgreSQL, that this process alone may change for as long as it holds it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "os/file_lock.h"
#include "store/postgres/seat.h"

namespace fairfeed::cli {

/// Throws text::InputError for a URL of anything but PostgreSQL, which would otherwise be made a folder.
void check_queue_name(std::string_view flag, const std::string& queue);

/// The queue is made if it is absent. Each is empty if a server or a run keeps it.
class HeldQueue {
 public:
  /// It waits its turn among other commands.
  static std::optional<HeldQueue> for_a_command(const std::string& queue, std::chrono::milliseconds patience);

  /// A folder must exist.
  static std::optional<HeldQueue> for_a_run(const std::string& queue);

  [[nodiscard]] store::Database& database() { return tenure_ ? tenure_->database() : database_.value(); }

  /// Long enough to outwait a holder that has just been killed.
  static std::chrono::milliseconds time_to_let_go(const std::string& queue);

 private:
  static std::optional<HeldQueue> in_folder(const std::string& folder, std::chrono::milliseconds patience);
  static std::optional<HeldQueue> in_database(const std::string& url, store::postgres::Use use,
                                              std::chrono::milliseconds patience);

  std::optional<os::FileLock> in_line_;
  std::optional<os::FileLock> sole_use_;
  std::optional<store::Database> database_;
  std::unique_ptr<store::postgres::Tenure> tenure_;
};

}  // namespace fairfeed::cli
