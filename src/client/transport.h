// The three ways to reach a queue's API: a server's URL, a folder's socket, and the database.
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
};

struct Terms {
  std::chrono::milliseconds patience{};
  std::stop_token stop;

  /// If this is not zero, a request that takes a while is given up when the server leaves a ping unanswered
  /// for so long.
  std::chrono::milliseconds ping_patience{};

  /// Whether it may be sent again without a word, if a connection that was in use before dies with no answer.
  bool may_resend = true;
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

/// It took a connection but left a ping unanswered, as a standby may while it waits for a leader.
class Silent : public Unreachable {
 public:
  Silent() : Unreachable("the server does not answer") {}
};

/// The queue itself may be within reach.
class NoServer : public Unreachable {
 public:
  using Unreachable::Unreachable;
};

/// The answer came from something else, such as a proxy whose server is down.
class ForeignAnswer : public QueueError {
 public:
  explicit ForeignAnswer(int status)
      : QueueError(status, "the server answered " + std::to_string(status) + ", and may not be fairfeed") {}
};

/// A connection that was in use before died with no answer, as when its server closed it just then.
class LostConnection : public QueueError {
 public:
  explicit LostConnection(const QueueError& error) : QueueError(error) {}
};

inline QueueError no_answer(const std::string& cause) {
  return {0, "the server did not answer, so the request may or may not have taken effect: " + cause};
}

class Transport {
 public:
  virtual ~Transport() = default;

  /// Throws a QueueError if there is no response.
  virtual Response send(const Message& message, const Terms& terms) = 0;
};

/// Returns the path and the query, as they go in a URL.
std::string target_of(const Message& message);

/// The address has just one server.
std::unique_ptr<Transport> by_http(Queue::Address address);
std::unique_ptr<Transport> by_socket(const Queue::Address& address);
std::unique_ptr<Transport> by_database(const Queue::Address& address);

}  // namespace fairfeed::client
