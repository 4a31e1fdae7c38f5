// A connection to a queue's API. Given several servers, it moves on from one that fails.
#pragma once

#include <atomic>
#include <functional>
#include <random>
#include <vector>

#include <nlohmann/json.hpp>

#include "client/address.h"
#include "client/transport.h"

namespace fairfeed::client {

using Json = nlohmann::json;

/// The body, if the status is 200. Otherwise it throws the QueueError that the body describes.
std::string body_of(Response response);

/// Throws a QueueError for text that is not UTF-8.
std::string encoded(const Json& body);

class Channel {
 public:
  virtual ~Channel() = default;

  /// The body of the response. Throws QueueError.
  virtual std::string deliver(const Message& message) = 0;

  std::string send(const std::string& method, const std::string& path, const Query& query = {},
                   std::string body = {}) {
    return deliver({method, path, query, std::move(body)});
  }
  Json get(const std::string& path, const Query& query = {}) { return Json::parse(send("GET", path, query)); }
  Json post(const std::string& path, const Json& body) {
    return Json::parse(send("POST", path, {}, encoded(body)));
  }

  /// For a request that must take effect only once. It gets a `request_id`, so it is asked again if its
  /// answer is lost.
  Json post_once(const std::string& path, std::string body);

 private:
  std::string id_prefix_;
  std::uint64_t requests_ = 0;
};

class Link : public Channel {
 public:
  /// `address` is resolved.
  explicit Link(Queue::Address address);

  /// For another thread. When one of the two moves on to another server, so does the other.
  [[nodiscard]] Link twin() const;

  std::string deliver(const Message& message) override;

  /// A poll for jobs. It names the earlier ones that got no answer, so that any jobs in those go back at
  /// once.
  std::string lease(Json request);

  [[nodiscard]] const Queue::Address& address() const { return address_; }

  /// Of those that the address lists, the one that answered last.
  [[nodiscard]] const std::string& server_in_use() const { return servers_.at(*chosen_); }

  std::chrono::milliseconds patience = std::chrono::minutes{5};
  std::stop_token stop;            ///< ends a request within a second or so
  bool waits_for_a_server = true;  ///< once an answer is lost; otherwise it throws NoServer at once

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
