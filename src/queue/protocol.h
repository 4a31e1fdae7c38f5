// Requests to a shared queue, and its replies, whatever carries them. docs/openapi.json describes them.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include "store/shared/settings.h"

namespace fairfeed::queue {

using core::Duration;
using core::Time;
using feeder::JobId;
using feeder::WallTime;
using store::Role;

/// Leases and waits go by the steady clock, and what is stored by the other.
struct Now {
  static Now read() {
    return {std::chrono::floor<Duration>(std::chrono::steady_clock::now()), feeder::wall_now()};
  }

  Time steady;
  WallTime wall;
};

/// The dashboard's secrets are good for less than the caller whom they stand for.
enum class Pass : std::uint8_t { full, link, session };

struct Caller {
  [[nodiscard]] bool is_admin() const { return role == Role::admin; }
  [[nodiscard]] bool chooses_user() const { return is_admin() || any_user; }

  std::string id;  ///< of the uid or the token
  std::string name;
  Role role = Role::user;
  std::string account;  ///< that their commands run as; empty for none
  bool any_user = false;
  bool is_local = false;    ///< known by their uid
  bool has_tables = false;  ///< known by their access to the database
  std::string token_hash;   ///< if they are known by a token
  Pass pass = Pass::full;
  WallTime until = WallTime::max();
};

/// One who can post to the database could as well change its tables, and so is an admin.
inline Caller database_caller(const std::string& account) {
  return {.id = "account " + account,
          .name = account,
          .role = Role::admin,
          .account = account,
          .has_tables = true};
}

inline std::string caller_id(std::int64_t token) { return "token " + std::to_string(token); }

struct Request {
  std::string method;
  std::string path;
  std::map<std::string, std::string> query;
  std::string body;
  Caller caller;

  /// Whether the caller is still listening.
  std::function<bool()> is_there = [] { return true; };
};

struct Reply {
  int status = 200;
  std::string body;
  bool is_json = true;
};

/// Called once.
using Answer = std::function<void(Reply)>;

/// Each is its HTTP status.
enum class Fault : std::uint16_t {
  invalid = 400,
  unknown_caller = 401,
  forbidden = 403,
  not_found = 404,
  wrong_method = 405,
  conflict = 409,
  too_large = 413,
  too_many = 429,
  internal = 500,
  unavailable = 503,
  no_answer = 504,  ///< unlike the others, the request may have taken effect
};

/// The request has changed nothing. The message says why, and what to do.
class Refusal : public std::runtime_error {
 public:
  Refusal(Fault fault, const std::string& message) : runtime_error(message), fault_(fault) {}

  [[nodiscard]] Reply reply() const;

  std::optional<std::size_t> index;  ///< of the job at fault, in a list

 private:
  Fault fault_;
};

/// Where a server's doors bring their requests. Unless the first three are overridden, it has only open
/// paths.
class Desk {
 public:
  virtual ~Desk() = default;

  [[nodiscard]] virtual Caller local_caller(const std::string& /*account*/) const { return {}; }

  /// Throws a Refusal if the token is unknown. If that cannot be told yet, the caller has no id.
  [[nodiscard]] virtual Caller caller_with(const std::string& /*token_hash*/) const { return {}; }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): those who override it keep both
  virtual void accept(Request /*request*/, Answer answer) {
    answer(Refusal(Fault::not_found, "there is no such route").reply());
  }

  /// Why it cannot do its work just now, in words that anyone may read. Empty if it can.
  [[nodiscard]] virtual std::string_view unreadiness() const = 0;

  /// For a path that needs no caller.
  [[nodiscard]] virtual std::optional<Reply> open_reply(const std::string& /*path*/) const {
    return std::nullopt;
  }
};

}  // namespace fairfeed::queue
