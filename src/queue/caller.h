// Who is asking a queue for something, and which jobs they may see.
#pragma once

#include <set>

#include "queue/terms.h"
#include "store/lookup.h"
#include "store/tokens.h"

namespace fairfeed::queue {

using store::Role;

/// The dashboard's link and session are good for less than the caller whom they stand for.
enum class Pass : std::uint8_t { full, link, session };

struct Caller {
  [[nodiscard]] bool is_admin() const { return role == Role::admin; }
  [[nodiscard]] bool chooses_user() const { return is_admin() || any_user; }

  std::string id;  ///< This is unique to their account or their token.
  std::string name;
  Role role = Role::user;
  std::string account;  ///< Their commands run as this account. Empty text stands for none.
  bool any_user = false;
  bool is_local = false;    ///< They are known by their uid.
  bool has_tables = false;  ///< They are known by their access to the database.
  std::string token_hash;   ///< This is set if they are known by a token.
  Pass pass = Pass::full;
  WallTime until = WallTime::max();
};

/// Someone who can send requests through the database could as well change its tables, and so is an admin.
inline Caller database_caller(const std::string& account) {
  return {.id = "account " + account,
          .name = account,
          .role = Role::admin,
          .account = account,
          .has_tables = true};
}
inline std::string caller_id(std::int64_t token) { return "token " + std::to_string(token); }

/// Returns those of the jobs that exist and that the caller may see.
std::set<JobId> visible_among(const store::Lookup& lookup, const Caller& caller, store::JobIds ids);
/// Throws the same Refusal for another user's job as for one that does not exist.
[[noreturn]] void refuse_job(const Caller& caller, JobId id);

}  // namespace fairfeed::queue
