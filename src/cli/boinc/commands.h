// The commands of fairfeed-boinc. They throw text::InputError, or what the database or the system does.
#pragma once

#include "boinc/log.h"
#include "cli/boinc/options.h"

namespace fairfeed::cli {

/// daemon.cpp. Feeds until it is told to stop.
void feed_project(const BoincFlags& flags, boinc::Log& log);

void check_project(const BoincFlags& flags);

/// False if no fairfeed-boinc is feeding the project.
bool show_status(const BoincFlags& flags);

/// status.cpp. Leaves what `show_status` needs in the project's folder, while it lasts.
class StatusFile {
 public:
  StatusFile(const boinc::Project& project, boinc::Log& log);
  StatusFile(const StatusFile&) = delete;
  StatusFile& operator=(const StatusFile&) = delete;
  ~StatusFile();

  /// A failure is logged, once.
  void update(const boinc::Feed& feed);

 private:
  std::filesystem::path path_;
  boinc::Log& log_;
  std::int64_t started_;
  std::string written_;
  bool failed_ = false;
};

}  // namespace fairfeed::cli
