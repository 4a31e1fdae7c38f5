// A queue's settings, and what an admin has set for each user.
#pragma once

#include <map>
#include <optional>

#include "job/job.h"
#include "store/database.h"

namespace fairfeed::store {

std::optional<std::string> read_setting(Database& database, std::string_view name);
void write_setting(Database& database, std::string_view name, std::string_view value);

/// Returns whether a server, or one of its commands, has changed the queue. If so, `run` must not use it.
bool is_shared(Database& database);

/// The tables `member` and `member_details` hold these.
struct Member {
  std::optional<double> share;
  bool paused = false;
  job::Labels labels;            ///< Each of the user's jobs gets these labels.
  std::int64_t max_running = 0;  ///< Zero means no cap.
  std::string rate;              ///< As it was written, or empty for none.
  /// For each label that has been changed or taken away, the last job that was stored before then.
  std::map<std::string, job::JobId> relabelled;
};
std::map<std::string, Member> read_members(Database& database);
void write_member(Database& database, const std::string& user, const Member& member);

/// Returns the name of the setting that says whose jobs a database role submits. fairfeed.submit reads it.
inline std::string setting_of_role(const std::string& role) { return "role " + role; }
/// Returns the database roles that submit under each name.
std::map<std::string, std::vector<std::string>> read_roles(Database& database);

}  // namespace fairfeed::store
