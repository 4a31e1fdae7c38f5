// `fairfeed work`: turns its flags into a worker::WorkPlan, and runs it.
#include "worker/work.h"

#include "cli/flag.h"
#include "cli/interrupt.h"
#include "cli/queue/session.h"
#include "job/codec.h"
#include "store/folder.h"
#include "store/queue.h"
#include "worker/cgroup.h"

namespace fairfeed::cli {

int work(const QueueFlags& flags) {
  os::Signals signals = watch_signals({worker::leave_signal});
  QueueFlags where = flags;
  const char* servers_queue =
      std::getenv(queue_of_server);  // NOLINT(concurrency-mt-unsafe): one thread so far
  if (servers_queue != nullptr) where.address.queue = servers_queue;
  ::unsetenv(queue_of_server);  // NOLINT(concurrency-mt-unsafe): its jobs are not to see it

  if (flags.exec && flags.exec->empty()) refuse_flag("--exec", "''", "name a program");
  const Machine machine = parse_has(flags.has, usual_resources());
  worker::WorkPlan plan{
      .address = address_of(where),
      .offer = {{"has", job::json_of(machine.has)}, {"takes", flags.exec ? "payloads" : "commands"}},
      .workers = parse_workers(flags.workers, 1),
      .lease = {limits::lease_of_a_command, true},
      .name = machine_name(flags),
      .state = flags.state_folder,
      .gpus = machine.watched_gpus,
      .is_evictable = flags.evictable,
      .is_of_a_server = servers_queue != nullptr};
  if (!flags.handlers.empty() && !flags.exec)
    refuse_flag("--handler", flags.handlers[0], "only payloads have handlers, so give --exec too");
  if (!flags.handlers.empty()) plan.offer["handlers"] = flags.handlers;
  if (flags.max_idle) plan.max_idle = span_flag("--max-idle", *flags.max_idle);
  if (flags.max_time) plan.max_time = span_flag("--max-time", *flags.max_time);
  if (flags.lease || flags.exec) plan.lease = {duration_flag("--lease", flags.lease.value_or("30s"))};
  if (!plan.is_of_a_server) warn_of_idle_gpus(machine, plan.workers);
  plan.process = plan.is_of_a_server && flags.enforce  // the server has said how
                     ? worker::ProcessOptions{.enforces = true, .cgroup = worker::prepare_to_enforce().cgroup}
                     : enforcing(flags.enforce);
  plan.process.program = flags.exec;
  const Queue::Address& address = plan.address;
  std::error_code hidden;
  plan.uses_servers_slots = address.server.empty() && address.token.empty() && !plan.max_idle &&
                            !plan.max_time && !plan.is_evictable && !store::is_url(address.queue) &&
                            (store::is_own(address.queue) || !std::filesystem::exists(address.queue, hidden));
  if (!plan.uses_servers_slots && plan.lease.length < std::chrono::seconds{1})
    refuse_flag("--lease", flags.lease.value_or(""), "this is under a second");
  worker::work(plan, signals);
  return exit_ok;
}

}  // namespace fairfeed::cli
