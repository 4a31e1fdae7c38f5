// The flags of fairfeed-boinc, which include those of BOINC's two feeders.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "boinc/feed/feed.h"
#include "boinc/segment/find_layout.h"

namespace fairfeed::cli {

struct BoincFlags {
  std::optional<std::string> project;
  boinc::LayoutFlags layout;
  std::optional<std::string> policy;
  std::vector<std::string> users;
  std::optional<std::string> purge_stale;
  std::optional<std::string> debug_level;
  std::optional<std::string> listen;
  bool json = false;

  // These flags exist for compatibility with the stock feeder.
  std::set<std::string> switches;  ///< the flags that take no value, such as --allapps
  std::vector<std::string> mod;
  std::vector<std::string> wmod;
  std::vector<std::string> appids;
  std::optional<std::string> sleep_interval;
};

// These throw text::InputError.
int debug_level(const BoincFlags& flags);
boinc::Settings settings_from(const BoincFlags& flags, const boinc::Project& project);

}  // namespace fairfeed::cli
