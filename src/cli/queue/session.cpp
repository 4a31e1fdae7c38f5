#include "cli/queue/session.h"

#include <unistd.h>

#include <array>
#include <random>
#include <thread>

#include <fmt/core.h>

#include "cli/flag.h"
#include "cli/input.h"
#include "cli/queue/folder.h"
#include "os/account.h"
#include "queue/service.h"
#include "store/sqlite/queue.h"
#include "text/display.h"
#include "text/utf8.h"

namespace fairfeed::cli {
namespace {

using namespace std::chrono_literals;

// The same service as a server's, for one request and the chores that it leaves. Empty if the queue is in
// use.
std::optional<std::string> send_directly(const std::filesystem::path& folder, queue::Request request) {
  const os::FileLock in_line = wait_in_line(folder);
  const std::optional<os::FileLock> sole_use = take_sole_use(folder, 0ms);
  if (!sole_use) return std::nullopt;
  store::Database database = store::open_queue(folder);
  queue::Service service{database, options_for(folder), queue::Now::read()};
  request.caller = service.local_caller(service.engine().options.owner);

  std::optional<queue::Reply> reply;
  service.accept(std::move(request), [&](queue::Reply given) { reply = std::move(given); });
  while (service.engine().failure().empty() && (!reply || service.next_timer() <= queue::Now::read().steady))
    service.turn(queue::Now::read());
  if (!reply)
    throw QueueError(0, "the queue cannot be written; a server will finish this when it can: " +
                            service.engine().failure());
  return client::body_of(reply->status, std::move(reply->body));
}

}  // namespace

Queue::Address address_of(const QueueFlags& flags) {
  Queue::Address address = flags.address;
  if (flags.token_file) {
    std::array<char, 1'024> bytes{};
    address.token = text::trimmed({bytes.data(), Input{*flags.token_file, nullptr}.read(bytes)});
    if (address.token.empty()) refuse_flag("--token-file", *flags.token_file, "this file is empty");
  }
  return client::resolved(address);
}

queue::Options options_for(const std::filesystem::path& folder) {
  std::random_device random;
  return {.folder = std::filesystem::absolute(folder),
          .owner = os::name_of(::geteuid()),
          .runs_others = ::geteuid() == 0,
          .first_token = std::uint64_t{random()} << 31U ^ random()};
}

std::string Session::send(const std::string& method, const std::string& path, const client::Query& query,
                          const std::string& body) {
  const std::string& folder = link_.address().folder;
  for (int tries = 0;; std::this_thread::sleep_for(20ms)) {
    try {
      served_ = true;
      return link_.send(method, path, query, body);
    } catch (const client::Unreachable& error) {
      served_ = false;
      if (folder.empty()) throw;
      if (std::error_code hidden; (std::filesystem::exists(folder, hidden) || hidden) && !is_own(folder)) {
        throw client::Unreachable(std::string{error.what()} +
                                  ", or you may not reach it; only its owner can use it without one");
      }
    }
    if (if_absent_ == IfAbsent::refuse && !store::holds_a_queue(folder)) {
      refuse_flag("--queue", folder,
                  "there is no queue here yet; `fairfeed serve` or `fairfeed submit` makes one");
    }
    prepare_folder(folder);
    if (std::optional<std::string> reply = send_directly(folder, {method, path, query, body}))
      return std::move(*reply);
    if (++tries == 250)
      refuse_flag("--queue", folder,
                  "`fairfeed run` is using this queue; let it finish, or use `fairfeed serve` in its place");
  }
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

void print(std::string_view text) { os::write_all(STDOUT_FILENO, text); }

int print_either(const QueueFlags& flags, const Json& result, const std::string& text) {
  print((flags.json ? result.dump(2, ' ', false, Json::error_handler_t::replace) : text) + '\n');
  return 0;
}

std::string shown(const Json& text) {
  return text.is_null() ? "-" : text::printable(text.get<std::string>());
}

}  // namespace fairfeed::cli
