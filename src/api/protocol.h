// Requests to a shared queue, and its replies, whatever carries them. docs/openapi.json describes them.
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

/// Returns the reply that tells a caller of a refusal.
Reply reply_to(const Refusal& refusal);

/// A server's listeners bring their requests here. Unless the first three calls are overridden, it serves
/// only the paths that need no caller.
class Handler {
 public:
  virtual ~Handler() = default;

  [[nodiscard]] virtual Caller local_caller(const std::string& /*account*/) const { return {}; }

  /// Throws a Refusal if the token is unknown. If that cannot be told yet, the caller has no id.
  [[nodiscard]] virtual Caller caller_with(const std::string& /*token_hash*/) const { return {}; }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): those who override it keep both
  virtual void accept(Request /*request*/, Answer answer) {
    answer(reply_to(Refusal(Fault::not_found, "there is no such route")));
  }

  /// Why it cannot do its work just now, in words that anyone may read. Empty if it can.
  [[nodiscard]] virtual std::string_view unreadiness() const = 0;

  /// For a path that needs no caller.
  [[nodiscard]] virtual std::optional<Reply> open_reply(const std::string& /*path*/) const {
    return std::nullopt;
  }
};

}  // namespace fairfeed::api
