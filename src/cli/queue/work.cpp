// `fairfeed work`
#include "cli/queue/work.h"

#include <unistd.h>

#include <fmt/core.h>

#include "cli/drain.h"
#include "cli/flag.h"
#include "cli/interrupt.h"
#include "cli/queue/folder.h"
#include "cli/say.h"
#include "os/local_socket.h"
#include "os/machine.h"
#include "queue/capacity.h"
#include "queue/fields.h"
#include "slots/board.h"
#include "store/postgres/seat.h"
#include "store/queue.h"
#include "worker/devices.h"

namespace fairfeed::cli {
namespace {

using namespace std::chrono_literals;

// What is no amount at all is left for the server to refuse.
void check_own_devices(const Json& has) {
  Resources amounts;
  try {
    amounts = queue::Fields{Json{{"has", has}}, {"has"}}.resources("has");
  } catch (const queue::Refusal&) {
    return;
  }
  for (const auto& [name, amount] : amounts) {
    try {
      if (queue::is_device(name)) worker::check_visible_devices(name, static_cast<std::size_t>(amount));
    } catch (const std::invalid_argument& error) {
      refuse_flag("--has", fmt::format("{}={}", name, amount), error.what());
    }
  }
}

void await_signal(os::Signals& signals, os::Clock::time_point until) {
  pollfd event{signals.fd(), POLLIN, 0};
  os::wait_for({&event, 1}, std::min(until, os::Clock::now() + 1h));
}

bool is_open(const std::filesystem::path& board) {
  std::error_code gone;
  return std::filesystem::exists(board, gone) && os::connect_to(slots::socket_in(board));
}

// Until the server has gone, or this has been drained. The workers end when their board does.
void use_board(const QueueFlags& flags, client::Link& link, os::Signals& signals, Stopping& stopping) {
  const std::filesystem::path board =
      link.post("/internal/boards", offer_of(flags)).at("folder").get<std::string>();
  worker::Pool pool{pool_for(flags, board, 1)};
  for (bool closing = false; !stopping.is_overdue();) {
    while (!closing && pool.next_growth() <= os::Clock::now()) pool.grow();
    await_signal(signals, closing ? stopping.deadline() : std::min(pool.next_growth(), stopping.deadline()));
    stopping.heed(signals, pool);
    if ((pool.is_short() || pool.is_empty()) && !is_open(board)) return;
    if (stopping.is_asked() && !std::exchange(closing, true))
      link.send("DELETE", "/internal/boards/" + board.filename().string(), {}, "");
    if (closing && pool.is_empty()) return;
  }
}

int work_through_slots(const QueueFlags& flags, os::Signals& signals) {
  client::Link link{address_of(flags)};
  Stopping stopping;
  worker::Pool none{{}};
  for (bool told = false; !stopping.is_asked(); stopping.heed(signals, none)) {
    try {
      use_board(flags, link, signals, stopping);
      told = false;
    } catch (const QueueError& error) {
      if (error.is_refusal()) throw;
      if (!std::exchange(told, true))
        say_lines(fmt::format("fairfeed: {}; waiting for one", error.what()), Severity::warning);
    }
    if (!stopping.is_asked()) await_signal(signals, os::Clock::now() + 250ms);
  }
  return exit_ok;
}

QueueFlags with_servers_queue(QueueFlags flags) {
  if (const char* url = std::getenv(queue_of_server)) {  // NOLINT(concurrency-mt-unsafe): one thread so far
    flags.address.queue = url;
    flags.of_server = true;
    ::unsetenv(queue_of_server);  // NOLINT(concurrency-mt-unsafe)
  }
  return flags;
}

int work_as_asked(const QueueFlags& flags) {
  os::Signals signals = watch_signals();
  pool_for(flags, "", 1);  // a bad flag is refused before any wait
  const Queue::Address address = address_of(flags);
  std::error_code hidden;
  const bool own = address.server.empty() && address.token.empty() && !store::is_url(address.queue) &&
                   (is_own(address.queue) || !std::filesystem::exists(address.queue, hidden));
  return own ? work_through_slots(flags, signals) : work_on_leases(flags, signals);
}

}  // namespace

Json offer_of(const QueueFlags& flags) {
  Json has{{"cpus", os::usable_cores()}, {"memory", os::usable_memory()}};
  has.update(pairs_in("--has", flags.has));
  check_own_devices(has);
  return {
      {"has", has},
      {"takes", flags.exec ? "payloads" : "commands"},
      {"worker", fmt::format("{}-{:x}", store::postgres::own_name(), options_for(".").first_token % 65'536)}};
}

worker::PoolOptions pool_for(const QueueFlags& flags, const std::filesystem::path& board,
                             std::int64_t least) {
  worker::PoolOptions pool{{"fairfeed", worker_command, "--shared", "--queue=" + board.string()},
                           std::min(os::usable_cores(), limits::max_workers)};
  if (flags.workers)
    pool.size = static_cast<std::size_t>(whole_flag("-j", *flags.workers, least, limits::max_workers));
  if (flags.exec && flags.exec->empty()) refuse_flag("--exec", "''", "name a program");
  if (says_in_json()) pool.arguments.emplace_back("--log-format=json");
  if (flags.exec) pool.arguments.push_back("--exec=" + *flags.exec);
  return pool;
}

int work(const QueueFlags& flags) { return work_as_asked(with_servers_queue(flags)); }

}  // namespace fairfeed::cli
