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
  bool superseded = false;  ///< its plan class has a later one, but its app asks for the older ones too
};

/// What is not deprecated.
struct Tables {
  static Tables read(Connection& database);

  [[nodiscard]] Apps app_list() const;

  Rows platforms;
  Rows apps;
  Rows all_versions;
  Rows launches;
  std::vector<Version> versions;  ///< those for the segment, by platform and then by app
};

/// In FLOPS, of the hosts that are active. The defaults are BOINC's, for a project with under ten hosts.
struct HostSpeeds {
  static HostSpeeds read(Connection& database);

  double mean = 2.2e9;
  double deviation = 0.7e9;
  double median = 3.3e9;
  double high = 3.3e9;  ///< the 95th percentile
};

/// 0 for the CPU, and from 1 on BOINC's number for the maker of a GPU.
std::size_t processor_type(std::string_view plan_class);

/// scales.cpp. Stores the factors that make an app's versions earn the same credit for the same job.
void update_scales(Connection& database, const Tables& tables);

}  // namespace fairfeed::boinc
