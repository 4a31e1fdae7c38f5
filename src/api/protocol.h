// The requests and replies of a shared queue, on any transport. docs/openapi.json describes the API.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include "queue/caller.h"

namespace fairfeed::api {

using job::Fault;
using job::JobId;
using job::Refusal;
using job::seconds;
using job::WallTime;
using queue::Caller;
using queue::Duration;
using queue::Role;
using queue::Time;

struct Request {
  std::string method;
  std::string path;
  std::map<std::string, std::string> query;
  std::string body;
  Caller caller;

  /// Returns whether the caller is still waiting for the reply.
  std::function<bool()> is_there = [] { return true; };
};

struct Reply {
  int status = 200;
  std::string body;
  bool is_json = true;
};

/// Delivers the reply to a request. It is called once.
using Answer = std::function<void(Reply)>;

/// Returns the reply that tells a caller of a refusal.
Reply reply_to(const Refusal& refusal);

/// Receives the requests from a server's listeners. A subclass that does not override the first three methods
/// serves only the paths that need no authentication.
class Handler {
 public:
  virtual ~Handler() = default;

  [[nodiscard]] virtual Caller local_caller(const std::string& /*account*/) const { return {}; }

  /// Returns the caller who holds a token, or throws a Refusal if it is unknown. A server that cannot check
  /// the token yet returns a caller with no id.
  [[nodiscard]] virtual Caller caller_with(const std::string& /*token_hash*/) const { return {}; }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): those who override it keep both
  virtual void accept(Request /*request*/, Answer answer) {
    answer(reply_to(Refusal(Fault::not_found, "there is no such route")));
  }

  /// Returns why the server is not ready, or empty text if it is. The text is shown without authentication.
  [[nodiscard]] virtual std::string_view unreadiness() const = 0;

  /// Returns the reply for a path that needs no authentication, or nothing for any other path.
  [[nodiscard]] virtual std::optional<Reply> open_reply(const std::string& /*path*/) const {
    return std::nullopt;
  }
};

}  // namespace fairfeed::api
