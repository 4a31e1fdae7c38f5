#include "server/session.h"

#include <thread>

#include "api/frontend.h"
#include "store/folder.h"
#include "store/lock.h"
#include "store/queue.h"
#include "text/input_error.h"
#include "text/say.h"

namespace fairfeed::server {
namespace {

using namespace std::chrono_literals;

// Serves one request in this process, with the same service as a server, and does any maintenance due.
std::string send_directly(store::QueueLock& held, const std::string& name, const client::Message& message) {
  api::Frontend frontend{held.database(), queue::options_for(name), queue::Now::read()};
  const queue::Service& service = frontend.service();
  const auto has_work = [&] {
    return service.health().failure().empty() && frontend.next_timer() <= queue::Now::read().steady;
  };
  while (has_work()) frontend.turn(queue::Now::read());

  std::optional<api::Reply> reply;
  const std::string& owner = service.options().owner;
  frontend.accept({message.method, message.path, message.query, message.body,
                   store::is_url(name) ? queue::database_caller(owner) : frontend.local_caller(owner)},
                  [&](api::Reply given) { reply = std::move(given); });
  do {
    frontend.turn(queue::Now::read());
  } while (has_work() || (!reply && service.health().failure().empty()));
  if (!reply)
    throw QueueError(0, "the queue cannot be written; a server will finish this when it can: " +
                            service.health().failure());
  return client::body_of({reply->status, std::move(reply->body)});
}

bool is_anothers(const std::string& queue) {
  std::error_code hidden;
  return !store::is_url(queue) && (std::filesystem::exists(queue, hidden) || hidden) && !store::is_own(queue);
}

}  // namespace

std::string Session::deliver(const client::Message& message) {
  const auto give_up = std::chrono::steady_clock::now() + patience_;
  for (bool told = false;; std::this_thread::sleep_for(200ms)) {
    try {
      std::string body = deliver_once(message);
      answered_ = true;
      return body;
    } catch (const QueueError& error) {
      if (error.is_refusal() || std::chrono::steady_clock::now() >= give_up || !answered_) throw;
      if (!std::exchange(told, true)) text::say("fairfeed: the queue does not answer; trying again");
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
      text::refuse_flag("--queue", name,
                        "there is no queue here yet; `fairfeed serve` or `fairfeed submit` makes one");
    }
    if (std::optional<store::QueueLock> held = store::QueueLock::for_a_command(name, 0ms))
      return send_directly(*held, name, message);
    if (tries == 200)
      text::refuse_flag(
          "--queue", name,
          "`fairfeed run` is using this queue; let it finish, or use `fairfeed serve` in its place");
  }
} catch (const store::DatabaseError& error) {
  if (error.kind() != store::DatabaseError::Kind::lost) throw;
  throw QueueError(0, error.what());
}

}  // namespace fairfeed::server
