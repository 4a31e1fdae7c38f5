#include "client/link.h"

#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <thread>

#include <fmt/format.h>

#include "core/limits.h"
#include "store/queue.h"
#include "store/tokens.h"
#include "text/utf8.h"

namespace fairfeed::client {
namespace {

using namespace std::chrono_literals;

constexpr auto ping_patience = 1'500ms;
constexpr auto time_for_a_failover = 10s;

bool has_an_id(const Message& message) { return message.query.contains("request_id"); }

bool is_safe_to_repeat(const Message& message) {
  if (message.method != "POST") return message.method != "DELETE";
  return has_an_id(message) ||
         (message.path != "/v1/jobs" && message.path != "/v1/tokens" && message.path != "/v1/retry");
}

bool is_foreign(const QueueError& error) { return dynamic_cast<const ForeignAnswer*>(&error) != nullptr; }

bool did_nothing(const QueueError& error) {
  return (error.status() == 503 && !is_foreign(error)) || dynamic_cast<const Unreachable*>(&error) != nullptr;
}

// The retry state of one request. It tries the servers in turn, until all are down or the time is up. If a
// request with an id may have taken effect, it also waits for a server to come back, to find out.
struct Round {
  // Returns whether a retry may help. With one server, it retries only to learn if a request took effect.
  [[nodiscard]] bool may_mend(const QueueError& error) const {
    if (error.is_refusal() || (error.status() == 500 && !is_foreign(error))) return false;
    return servers > 1 || (must_know && (maybe_done || !did_nothing(error)));
  }

  bool goes_on_after(const QueueError& error) {
    const auto now = std::chrono::steady_clock::now();
    if (!did_nothing(error) && !std::exchange(maybe_done, true) && must_know)
      give_up = now + time_for_a_failover;
    const bool is_down =
        error.status() == 0 && did_nothing(error) && dynamic_cast<const Silent*>(&error) == nullptr;
    unreachable = is_down ? unreachable + 1 : 0;
    const bool all_are_down = unreachable >= servers && !(maybe_done && must_know);
    if (++tries >= servers && (all_are_down || now >= give_up)) {
      if (maybe_done && did_nothing(error)) throw no_answer(error.what());
      return false;
    }
    if (++since_a_pause >= servers) {
      since_a_pause = 0;
      std::this_thread::sleep_for(100ms);
    }
    return true;
  }

  std::size_t servers;
  bool must_know;
  std::chrono::steady_clock::time_point give_up;
  std::size_t tries = 0;
  std::size_t since_a_pause = 0;
  std::size_t unreachable = 0;  // consecutive tries that found a server down
  bool maybe_done = false;
};

}  // namespace

std::string target_of(const Message& message) {
  std::string target = message.path;
  for (const auto& [key, value] : message.query) {
    target.append(target.size() == message.path.size() ? "?" : "&").append(key).append("=");
    for (const char letter : value)
      letter > 0 && std::isalnum(letter) != 0
          ? target += letter
          : target += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return target;
}

std::string body_of(Response response) {
  const int status = response.status;
  if (status == 200) return std::move(response.body);
  const Json error = Json::parse(response.body, nullptr, false);
  if (!error.contains("message") || !error["message"].is_string()) throw ForeignAnswer{status};
  throw QueueError(status, error["message"],
                   error.contains("index") ? std::optional{error["index"].get<std::size_t>()} : std::nullopt);
}

std::string encoded(const Json& body) {
  try {
    return body.dump();
  } catch (const Json::type_error&) {
    throw QueueError(400, "some of this text is not UTF-8; write binary data in base64");
  }
}

std::pair<std::int64_t, std::int64_t> Channel::change(const std::string& path, Json& request) {
  std::pair<std::int64_t, std::int64_t> counts;
  do {
    const Json reply = post_once(path, encoded(request));
    counts.first += reply.at("matched").get<std::int64_t>();
    counts.second += reply.at("changed").get<std::int64_t>();
    for (const auto& [key, value] : request.items()) value = reply.value(key, value);
    request["after"] = reply.at("next");
  } while (!request["after"].is_null());
  return counts;
}

Json Channel::post_once(const std::string& path, std::string body) {
  // The process id keeps the ids unique after a fork, which copies the prefix and the count.
  if (id_prefix_.empty()) id_prefix_ = store::make_token().substr(3, 20);
  const std::string id = id_prefix_ + std::to_string(::getpid()) + '-' + std::to_string(++requests_);
  return Json::parse(deliver({"POST", path, {{"request_id", id}}, std::move(body)}));
}

Link::Link(Queue::Address address) : address_(std::move(address)) {
  if (std::ranges::any_of(address_.token, [](char letter) { return letter <= ' '; }))
    throw QueueError(400, "a token is one word, with no spaces");
  if (store::is_url(address_.server))
    throw QueueError(400, "this URL is a database's, so give it as the queue and not as the server");
  std::istringstream list{address_.server};
  for (std::string server; std::getline(list, server, ',');) {
    Queue::Address one = address_;
    one.server = text::trimmed(server);
    if (one.server.empty()) throw QueueError(400, "the list of servers has an empty place");
    servers_.push_back(one.server);
    transports_.push_back(by_http(std::move(one)));
  }
  if (transports_.empty())
    transports_.push_back(store::is_url(address_.queue) ? by_database(address_) : by_socket(address_));
}

Link Link::twin() const {
  Link other{address_};
  other.chosen_ = chosen_;
  return other;
}

std::string Link::deliver(const Message& message) {
  return with_failover(message, [&](std::size_t index) { return try_server(index, message); });
}

std::string Link::lease(Json request) {
  return with_failover({"POST", "/v1/lease"}, [&](std::size_t index) {
    if (unanswered_.size() > limits::max_unanswered_polls) unanswered_.erase(unanswered_.begin());
    if (!unanswered_.empty()) request["unanswered"] = unanswered_;
    request["poll"] = unanswered_.emplace_back(random_() % limits::max_whole + 1);
    try {
      std::string body = try_server(index, {"POST", "/v1/lease", {}, encoded(request)});
      unanswered_.clear();
      return body;
    } catch (const QueueError& error) {
      if (error.is_refusal() || did_nothing(error)) unanswered_.pop_back();
      throw;
    }
  });
}

std::string Link::with_failover(const Message& message,
                                const std::function<std::string(std::size_t)>& try_one) {
  const bool is_safe = is_safe_to_repeat(message);
  Round round{
      transports_.size(), has_an_id(message),
      std::chrono::steady_clock::now() + std::min<std::chrono::milliseconds>(patience, time_for_a_failover)};
  for (;;) {
    std::size_t index = *chosen_;
    try {
      return try_one(index);
    } catch (const LostConnection&) {
      if (!is_safe) throw;  // otherwise retry, which opens a new connection
    } catch (const QueueError& error) {
      const bool has_no_server = dynamic_cast<const NoServer*>(&error) != nullptr && !waits_for_a_server;
      if (!round.may_mend(error) || stop.stop_requested() || has_no_server) throw;
      const bool is_alive = error.status() == 504 && !is_foreign(error);  // only the leader failed
      if (!is_alive) chosen_->compare_exchange_strong(index, (index + 1) % transports_.size());
      if ((!did_nothing(error) && !is_safe) || !round.goes_on_after(error)) throw;
    }
  }
}

// Sends to one server. With several, a ping detects a silent one sooner than a request would. A request that
// is unsafe to repeat goes only to a server that has just answered, and waits longer for pings.
std::string Link::try_server(std::size_t index, const Message& message) {
  const bool safe = is_safe_to_repeat(message);
  const bool may_resend = safe && message.path != "/v1/lease";  // a new poll must list the lost one
  if (transports_.size() == 1)
    return body_of(transports_[0]->send(message, {patience, stop, {}, may_resend}));
  if (last_heard_.first != index ||
      (!safe && std::chrono::steady_clock::now() > last_heard_.second + 250ms)) {
    try {
      transports_[index]->send({"GET", "/v1/ping"}, {ping_patience, stop});
    } catch (const QueueError& error) {
      if (error.is_refusal() || did_nothing(error)) throw;
      throw Silent{};
    }
  }
  Response response = transports_[index]->send(
      message, {patience, stop, safe ? ping_patience : 4 * ping_patience, may_resend});
  last_heard_ = {index, std::chrono::steady_clock::now()};
  return body_of(std::move(response));
}

}  // namespace fairfeed::client
