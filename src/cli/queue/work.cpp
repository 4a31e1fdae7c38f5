// `fairfeed work`: turns its flags into a worker::WorkPlan, and runs it.
#include "worker/work.h"

#include <random>

#include <fmt/format.h>

#include "cli/flag.h"
#include "cli/interrupt.h"
#include "cli/queue/session.h"
#include "job/codec.h"
#include "store/folder.h"
#include "store/postgres/leader_lease.h"
#include "store/queue.h"

namespace fairfeed::cli {

int work(const QueueFlags& flags) {
  os::Signals signals = watch_signals();
  QueueFlags where = flags;
  const char* servers_queue =
      std::getenv(queue_of_server);  // NOLINT(concurrency-mt-unsafe): one thread so far
  if (servers_queue != nullptr) where.address.queue = servers_queue;
  ::unsetenv(queue_of_server);  // NOLINT(concurrency-mt-unsafe): its jobs are not to see it

  worker::WorkPlan plan{.address = address_of(where),
                        .workers = parse_workers(flags.workers, 1),
                        .program = flags.exec,
                        .lease = duration_flag("--lease", flags.lease.value_or("30s")),
                        .is_of_a_server = servers_queue != nullptr};
  if (flags.exec && flags.exec->empty()) refuse_flag("--exec", "''", "name a program");
  plan.offer = {
      {"has", job::json_of(parse_has(flags.has, usual_resources()))},
      {"takes", flags.exec ? "payloads" : "commands"},
      {"worker", fmt::format("{}-{:x}", store::postgres::own_name(), std::random_device{}() % 65'536)}};
  const Queue::Address& address = plan.address;
  std::error_code hidden;
  plan.uses_servers_slots = address.server.empty() && address.token.empty() &&
                            !store::is_url(address.queue) &&
                            (store::is_own(address.queue) || !std::filesystem::exists(address.queue, hidden));
  if (!plan.uses_servers_slots && plan.lease < std::chrono::seconds{1})
    refuse_flag("--lease", flags.lease.value_or(""), "this is under a second");
  worker::work(plan, signals);
  return exit_ok;
}

}  // namespace fairfeed::cli
