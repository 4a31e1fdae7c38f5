// A request and its reply, and HTTP's rules for passing them on.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proxy/body.h"

namespace fairfeed::proxy {

/// A request that the proxy answers itself, with this status.
class Refusal : public std::runtime_error {
 public:
  /// `name` is for programs. It and the message go in the reply.
  Refusal(int http_status, const char* name, const std::string& message)
      : runtime_error(message), status(http_status), code(name) {}

  int status;
  const char* code;
};

bool equal_but_for_case(std::string_view one, std::string_view other);

struct Request {
  /// Returns the value of the first header of that name, if there is one.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
  [[nodiscard]] std::size_t count_of(std::string_view name) const;
  [[nodiscard]] std::string_view path() const { return std::string_view{target}.substr(0, target.find('?')); }

  /// Returns the Content-Length, or 0 if there is none.
  [[nodiscard]] std::uint64_t declared_length() const;

  /// Throws a Refusal if two programs could disagree on where it ends, or on what it asks for.
  void check() const;

  // The views point into the connection's memory, which lasts as long as the request.
  std::string_view method;
  std::string_view version;
  std::string target;  ///< as it was sent, with its query
  std::vector<std::pair<std::string_view, std::string_view>> headers;
  std::string address;  ///< the client's
  bool is_secure = false;
  std::optional<Body> body;
};

struct Reply {
  enum class State : std::uint8_t { awaited, flowing, complete, broken };

  /// Returns a reply in the form of the OpenAI API's errors.
  static Reply to(const Refusal& refusal);

  [[nodiscard]] std::string_view header(std::string_view name) const;
  [[nodiscard]] bool is_event_stream() const {
    return header("Content-Type").starts_with("text/event-stream");
  }

  State state = State::awaited;
  int status = 0;
  std::vector<std::pair<std::string, std::string>> headers;
  std::optional<std::uint64_t> length;
  std::string unsent;
};

/// Returns whether a header is only for one connection. `connection` is the message's Connection header.
bool is_hop_by_hop(std::string_view name, std::string_view connection);

}  // namespace fairfeed::proxy
