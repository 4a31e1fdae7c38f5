#include "cli/queue/session.h"

#include <unistd.h>

#include <array>
#include <random>
#include <thread>

#include <fmt/core.h>

#include "cli/flag.h"
#include "cli/input.h"
#include "cli/queue/folder.h"
#include "cli/queue/held.h"
#include "cli/say.h"
#include "os/account.h"
#include "queue/service.h"
#include "store/queue.h"
#include "text/display.h"
#include "text/utf8.h"

namespace fairfeed::cli {
namespace {

using namespace std::chrono_literals;

// The same service as a server's, for one request and the chores before and after it.
std::string send_directly(HeldQueue& held, const std::string& name, const client::Message& message) {
  queue::Service service{held.database(), options_for(name), queue::Now::read()};
  const queue::Engine& engine = service.engine();
  const auto has_chores = [&] {
    return engine.failure().empty() && service.next_timer() <= queue::Now::read().steady;
  };
  while (has_chores()) service.turn(queue::Now::read());

  std::optional<queue::Reply> reply;
  const std::string& owner = engine.options.owner;
  service.accept({message.method, message.path, message.query, message.body,
                  store::is_url(name) ? queue::database_caller(owner) : service.local_caller(owner)},
                 [&](queue::Reply given) { reply = std::move(given); });
  do {
    service.turn(queue::Now::read());
  } while (has_chores() || (!reply && engine.failure().empty()));
  if (!reply)
    throw QueueError(
        0, "the queue cannot be written; a server will finish this when it can: " + engine.failure());
  return client::body_of({reply->status, std::move(reply->body)});
}

bool is_anothers(const std::string& queue) {
  std::error_code hidden;
  return !store::is_url(queue) && (std::filesystem::exists(queue, hidden) || hidden) && !is_own(queue);
}

}  // namespace

Queue::Address address_of(const QueueFlags& flags) {
  Queue::Address address = flags.address;
  if (flags.token_file) {
    std::array<char, 1'024> bytes{};
    address.token = text::trimmed({bytes.data(), Input{*flags.token_file, nullptr}.read(bytes)});
    if (address.token.empty()) refuse_flag("--token-file", *flags.token_file, "this file is empty");
  }
  address = client::resolved(address);
  check_queue_name("--queue", address.queue);
  return address;
}

std::string queue_named(const QueueFlags& flags) {
  const char* named = std::getenv("FAIRFEED_QUEUE");  // NOLINT(concurrency-mt-unsafe): one thread
  std::string queue = flags.address.queue;
  if (queue.empty()) queue = named != nullptr && *named != '\0' ? named : client::own_queue().string();
  check_queue_name("--queue", queue);
  return queue;
}

queue::Options options_for(const std::string& queue) {
  std::random_device random;
  return {.folder = store::is_url(queue) ? std::filesystem::path{} : std::filesystem::absolute(queue),
          .owner = os::name_of(::geteuid()),
          .runs_others = ::geteuid() == 0,
          .first_token = std::uint64_t{random()} << 31U ^ random()};
}

std::string Session::deliver(const client::Message& message) {
  for (bool told = false;; std::this_thread::sleep_for(200ms)) {
    try {
      std::string body = deliver_once(message);
      answered_ = true;
      return body;
    } catch (const QueueError& error) {
      if (error.is_refusal() || !outlasts_restarts || !answered_) throw;
      if (!std::exchange(told, true)) say("fairfeed: the queue does not answer; trying again");
    }
  }
}

std::string Session::deliver_once(const client::Message& message) try {
  const std::string& name = link_.address().queue;
  link_.waits_for_a_server = is_anothers(name);
  for (int tries = 1;; ++tries, std::this_thread::sleep_for(20ms)) {
    try {
      served_ = true;
      return link_.deliver(message);
    } catch (const client::NoServer& error) {
      served_ = false;
      if (is_anothers(name)) {
        throw client::Unreachable(std::string{error.what()} +
                                  ", or you may not reach it; only its owner can use it without one");
      }
    }
    if (if_absent_ == IfAbsent::refuse && !store::holds_a_queue(name)) {
      refuse_flag("--queue", name,
                  "there is no queue here yet; `fairfeed serve` or `fairfeed submit` makes one");
    }
    if (std::optional<HeldQueue> held = HeldQueue::for_a_command(name, 0ms))
      return send_directly(*held, name, message);
    if (tries == 200)
      refuse_flag("--queue", name,
                  "`fairfeed run` is using this queue; let it finish, or use `fairfeed serve` in its place");
  }
} catch (const store::DatabaseError& error) {
  if (error.kind() != store::DatabaseError::Kind::lost) throw;
  throw QueueError(0, error.what());
}

Json pairs_in(std::string_view flag, const Words& pairs) {
  Json object = Json::object();
  for (const std::string& pair : pairs) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0) refuse_flag(flag, pair, "write NAME=VALUE");
    if (!object.emplace(text::folded(pair.substr(0, equals)), pair.substr(equals + 1)).second)
      refuse_flag(flag, pair, "this name is given twice");
  }
  return object;
}

}  // namespace fairfeed::cli
