// A connection to a queue's API. If it has several servers, it fails over from one to the next.
#pragma once

#include <atomic>
#include <functional>
#include <random>
#include <vector>

#include <climits>
#include <nlohmann/json.hpp>

#include "client/address.h"
#include "client/transport.h"

namespace fairfeed::client {

using Json = nlohmann::json;

/// Returns the body if the status is 200. Otherwise it throws the QueueError that the body describes.
std::string body_of(Response response);

/// Returns the JSON as text. Throws a QueueError if a string in it is not UTF-8.
std::string encoded(const Json& body);

class Channel {
 public:
  virtual ~Channel() = default;

  /// Sends a request, and returns the body of the response. Throws a QueueError if that fails or is refused.
  virtual std::string deliver(const Message& message) = 0;

  std::string send(const std::string& method, const std::string& path, const Query& query = {},
                   std::string body = {}) {
    return deliver({method, path, query, std::move(body)});
  }
  Json get(const std::string& path, const Query& query = {}) { return Json::parse(send("GET", path, query)); }
  Json post(const std::string& path, const Json& body) {
    return Json::parse(send("POST", path, {}, encoded(body)));
  }

  /// Posts a request that must take effect only once. It adds a `request_id`, which makes it safe to send
  /// again if the reply is lost.
  Json post_once(const std::string& path, std::string body);

  /// Posts a change of many jobs page by page, and returns how many jobs it matched and how many it changed.
  /// A member of `request` that a reply has too, such as a boost's priority, is updated from it.
  std::pair<std::int64_t, std::int64_t> change(const std::string& path, Json& request);

  /// Once a request has succeeded, later ones are tried again for this long. Use it only for reads.
  virtual void outlast_restarts(std::chrono::seconds /*patience*/) {}
  static constexpr std::chrono::seconds for_ever{INT_MAX};

  /// Returns whether it was a server that answered the last request.
  [[nodiscard]] virtual bool is_served() const { return true; }

 private:
  std::string id_prefix_;
  std::uint64_t requests_ = 0;
};

class Link : public Channel {
 public:
  /// `address` must have been through `resolved`.
  explicit Link(Queue::Address address);

  /// Returns a second link, for another thread. When either fails over to another server, so does the other.
  [[nodiscard]] Link twin() const;

  std::string deliver(const Message& message) override;

  /// Polls for jobs, and returns the reply's body. The request lists the earlier polls that got no reply, so
  /// that the server requeues their jobs at once.
  std::string lease(Json request);

  [[nodiscard]] const Queue::Address& address() const { return address_; }

  /// Returns the server that requests now go to. The address must list at least one.
  [[nodiscard]] const std::string& server_in_use() const { return servers_.at(*chosen_); }

  std::chrono::milliseconds patience = std::chrono::minutes{5};
  std::stop_token stop;            ///< aborts a request within about a second
  bool waits_for_a_server = true;  ///< if false, NoServer is thrown at once, even after a lost reply

 private:
  std::string with_failover(const Message& message, const std::function<std::string(std::size_t)>& try_one);
  std::string try_server(std::size_t index, const Message& message);

  Queue::Address address_;
  std::vector<std::string> servers_;
  std::vector<std::unique_ptr<Transport>> transports_;
  std::shared_ptr<std::atomic<std::size_t>> chosen_ = std::make_shared<std::atomic<std::size_t>>(0);
  std::pair<std::size_t, std::chrono::steady_clock::time_point> last_heard_;
  std::mt19937_64 random_{std::uint64_t{std::random_device{}()} << 32U | std::random_device{}()};
  std::vector<std::uint64_t> unanswered_;
};

}  // namespace fairfeed::client
