// The commands of fairfeed-boinc. They throw text::InputError, boinc::DatabaseError or other runtime errors.
#pragma once

#include "boinc/log.h"
#include "cli/boinc/options.h"

namespace fairfeed::cli {

/// Feeds the project until a signal or the file stop_daemons tells it to stop.
void feed_project(const BoincFlags& flags, boinc::Log& log);

void check_project(const BoincFlags& flags);

void set_paused(const BoincFlags& flags, const std::string& user, bool paused);

/// Prints the status. Returns false if no fairfeed-boinc is feeding the project.
bool show_status(const BoincFlags& flags);

/// Keeps the daemon's state in a file in the project's folder, for `show_status`. The destructor deletes it.
class StatusFile {
 public:
  StatusFile(const boinc::Project& project, boinc::Log& log);
  StatusFile(const StatusFile&) = delete;
  StatusFile& operator=(const StatusFile&) = delete;
  ~StatusFile();

  /// Rewrites the file if the state has changed. Only the first failure to write is logged.
  void update(const boinc::Feed& feed);

 private:
  std::filesystem::path path_;
  boinc::Log& log_;
  std::int64_t started_;
  std::string written_;
  bool failed_ = false;
};

}  // namespace fairfeed::cli
