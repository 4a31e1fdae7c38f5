// The small tables that the schedulers read from the segment and not from the database.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "boinc/database/connection.h"
#include "boinc/database/results.h"

namespace fairfeed::boinc {

struct App {
  std::string name;
  double weight = 1;
  bool has_size_classes = false;
};
using Apps = std::map<Id, App>;

struct Version {
  std::size_t row = 0;      ///< in Tables::all_versions
  bool superseded = false;  ///< its plan class has a later version, but min_version allows it
};

/// The platforms, apps and app versions that are not deprecated, and the assignments (`launches`).
struct Tables {
  static Tables read(Connection& database);

  [[nodiscard]] Apps app_list() const;

  Rows platforms;
  Rows apps;
  Rows all_versions;
  Rows assignments;
  std::vector<Version> versions;  ///< the versions to put in the segment, by platform and then by app
};

/// The speeds of the active hosts, in FLOPS. The defaults are BOINC's for a project with under ten hosts.
struct HostSpeeds {
  static HostSpeeds read(Connection& database);

  double mean = 2.2e9;
  double deviation = 0.7e9;
  double median = 3.3e9;
  double high = 3.3e9;  ///< the 95th percentile
};

/// Returns BOINC's processor type for a plan class: 0 for the CPU, and 1 or more for a make of GPU.
std::size_t processor_type(std::string_view plan_class);

/// Updates `app_version.pfc_scale`, so that all versions of an app earn the same credit for the same job.
void update_scales(Connection& database, const Tables& tables);

}  // namespace fairfeed::boinc
