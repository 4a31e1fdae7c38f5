// One way to a queue's API: a server, a folder's socket, or the database.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <stop_token>
#include <string>

#include "fairfeed/queue.h"

namespace fairfeed::client {

using Query = std::map<std::string, std::string>;

struct Message {
  std::string method;
  std::string path;
  Query query;
  std::string body;
  bool has_keys = false;  ///< each of its jobs has one
};

struct Terms {
  std::chrono::milliseconds patience{};
  std::stop_token stop;

  /// If this is not zero, a request that takes a while is given up when the server leaves a ping unanswered
  /// for so long.
  std::chrono::milliseconds ping_patience{};
};

struct Response {
  int status = 0;
  std::string body;
};

/// Nothing was sent.
class Unreachable : public QueueError {
 public:
  explicit Unreachable(const std::string& message) : QueueError(0, message) {}
};

/// The queue itself may be within reach.
class NoServer : public Unreachable {
 public:
  using Unreachable::Unreachable;
};

inline QueueError no_answer(const std::string& cause) {
  return {0, "the server did not answer, so the request may or may not have taken effect: " + cause};
}

class Way {
 public:
  virtual ~Way() = default;

  /// Throws a QueueError if there is no response.
  virtual Response send(const Message& message, const Terms& terms) = 0;
};

/// The address has one server, or a folder.
std::unique_ptr<Way> by_http(Queue::Address address);
std::unique_ptr<Way> by_database(const Queue::Address& address);

}  // namespace fairfeed::client
