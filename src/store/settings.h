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

struct Member {
  std::optional<double> share;
  bool paused = false;
  job::Labels labels;  ///< Each of the user's jobs gets these labels.
};
std::map<std::string, Member> read_members(Database& database);
void write_member(Database& database, const std::string& user, const Member& member);

}  // namespace fairfeed::store
