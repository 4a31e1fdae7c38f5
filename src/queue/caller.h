// The identity of whoever sent a request, and which jobs they may see.
#pragma once

#include <set>

#include "queue/terms.h"
#include "store/lookup.h"
#include "store/tokens.h"

namespace fairfeed::queue {

using store::Role;

/// The kind of credential. A dashboard's sign-in link or session has fewer rights than its creator.
enum class Pass : std::uint8_t { full, link, session };

struct Caller {
  [[nodiscard]] bool is_admin() const { return role == Role::admin; }
  [[nodiscard]] bool chooses_user() const { return is_admin() || any_user; }

  std::string id;  ///< This is unique to their account or their token.
  std::string name;
  Role role = Role::user;
  std::string account;  ///< Their commands run as this account. Empty text stands for none.
  bool any_user = false;
  bool is_local = false;    ///< They were identified by their uid.
  bool has_tables = false;  ///< They were identified by their access to the database.
  std::string token_hash;   ///< This is set if they were identified by a token.
  Pass pass = Pass::full;
  WallTime until = WallTime::max();
};

/// Returns the caller for a request that came through the database. Anyone who can send one could also change
/// the tables, so they are an admin.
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
/// Throws a "no such job" Refusal, which is the same for another user's job as for one that does not exist.
[[noreturn]] void refuse_job(const Caller& caller, JobId id);

}  // namespace fairfeed::queue
