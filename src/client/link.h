// A connection to a queue's API, and where that is by default.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <stop_token>
#include <string>

#include <nlohmann/json.hpp>

#include "fairfeed/queue.h"
#include "os/descriptor.h"

namespace fairfeed::client {

using Json = nlohmann::json;
using Query = std::map<std::string, std::string>;

inline std::filesystem::path socket_in(const std::filesystem::path& queue) { return queue / "api.sock"; }

/// This account's own: /var/lib/fairfeed for root, and otherwise fairfeed in $XDG_STATE_HOME or
/// ~/.local/state.
std::filesystem::path own_queue();

/// With the environment's values and the default. A client with no queue of its own gets root's, if that is
/// served.
Queue::Address resolved(Queue::Address address);

/// Nothing was sent.
class Unreachable : public QueueError {
 public:
  explicit Unreachable(const std::string& message) : QueueError(0, message) {}
};

/// The body of a reply, if its status is 200. Otherwise it throws the QueueError that the body describes.
std::string body_of(int status, std::string body);

/// Throws a QueueError for text that is not UTF-8.
std::string encoded(const Json& body);

class Link {
 public:
  /// `address` is resolved.
  explicit Link(Queue::Address address);

  std::string send(const std::string& method, const std::string& path, const Query& query,
                   const std::string& body);
  Json post(const std::string& path, const Json& body) {
    return Json::parse(send("POST", path, {}, encoded(body)));
  }

  [[nodiscard]] const Queue::Address& address() const { return address_; }

  std::chrono::milliseconds patience = std::chrono::minutes{5};
  std::stop_token stop;  ///< ends a request within a second

 private:
  Queue::Address address_;
  os::Descriptor folder_;
  std::unique_ptr<void, void (*)(void*)> handle_;
  std::shared_ptr<void> headers_;
};

}  // namespace fairfeed::client
