// What the feeder tells its admin about users and classes, through `status`, the metrics and the log.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "boinc/classes/host_classes.h"
#include "boinc/feed/catalog.h"
#include "boinc/feed/quotas.h"

namespace fairfeed::boinc {

struct UserState {
  std::optional<double> share;
  std::int64_t slots = 0;
  std::int64_t sent = 0;
  std::int64_t backlog = 0;  ///< the unsent jobs that the feeder knows of
  std::int64_t untaken = 0;  ///< those of them that are in a class which no host is taking
  bool is_paused = false;
  bool is_left_out = false;  ///< by --user
  std::optional<std::pair<Quotas::Change, core::Time>> last_change;
};

struct ClassState {
  /// Returns a phrase such as "user 3 (app x, batch 2, memory bound 64 GB)".
  [[nodiscard]] std::string whose() const;

  std::int64_t slots = 0;
  std::int64_t taken = 0;
  std::int64_t jobs = 0;  ///< unsent, in or out of the array
  core::Time untaken_since;
  bool is_untaken = false;           ///< it has jobs in the array, and none has been taken for unusually long
  std::map<Id, std::int64_t> users;  ///< with how many of the jobs each has
  std::vector<std::pair<std::string, std::string>> common;  ///< what its jobs have in common, by name
};

/// Returns the state of each class that has jobs, with `is_untaken` left false.
std::map<ClassId, ClassState> describe_classes(const HostClasses& classes, const Catalog& catalog,
                                               const Occupants& occupants);

/// Returns a phrase such as "user 3", "users 3 and 4" or "users 1, 2, 3, 4, 5 and 20 more".
std::string name_users(const std::vector<Id>& users);

/// Returns a sentence such as "the quota of user 2 changed from 1 to 9".
std::string describe(const Quotas::Change& change);

}  // namespace fairfeed::boinc
