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

  /// If this is not zero, the server is pinged during a slow request, which is abandoned if a ping gets no
  /// reply within this time.
  std::chrono::milliseconds ping_patience{};

  /// Whether the transport may silently send the request again if a reused connection closes with no reply.
  bool may_resend = true;
};

struct Response {
  int status = 0;
  std::string body;
};

/// The server could not be reached, so the request was not sent.
class Unreachable : public QueueError {
 public:
  explicit Unreachable(const std::string& message) : QueueError(0, message) {}
};

/// The server accepted a connection but did not answer a ping, as a standby may while it waits for a leader.
class Silent : public Unreachable {
 public:
  Silent() : Unreachable("the server does not answer") {}
};

/// No server is running on the queue. The caller may still be able to open the queue directly.
class NoServer : public Unreachable {
 public:
  using Unreachable::Unreachable;
};

/// The reply did not come from fairfeed, but perhaps from a proxy whose server is down.
class ForeignAnswer : public QueueError {
 public:
  explicit ForeignAnswer(int status)
      : QueueError(status, "the server answered " + std::to_string(status) + ", and may not be fairfeed") {}
};

/// A reused connection closed with no reply, as when the server closed it just as the request was sent.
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

  /// Sends a request, and returns the response whatever its status. Throws a QueueError if there is none.
  virtual Response send(const Message& message, const Terms& terms) = 0;
};

/// Returns the path and the query, as they go in a URL.
std::string target_of(const Message& message);

/// Returns a transport to `address.server`, which must name exactly one server.
std::unique_ptr<Transport> by_http(Queue::Address address);
std::unique_ptr<Transport> by_socket(const Queue::Address& address);
std::unique_ptr<Transport> by_database(const Queue::Address& address);

}  // namespace fairfeed::client
