// `fairfeed pilot`: turns its flags into a pilot::Plan, and keeps that pool.
#include <cmath>

#include <fmt/format.h>

#include "cli/flag.h"
#include "cli/interrupt.h"
#include "cli/queue/session.h"
#include "pilot/controller.h"
#include "text/numbers.h"
#include "text/say.h"

namespace fairfeed::cli {
namespace {

// The name is part of each pod's, so it follows the rules of Kubernetes.
std::string pool_name(const QueueFlags& flags) {
  std::string name = flags.name.value_or(flags.cluster.value_or(""));
  if (name.empty() || name.size() > 40 || name.starts_with('-') || name.ends_with('-') ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    refuse_flag("--name", name, "write up to 40 small letters, digits and dashes, like big-gpus");
  return name;
}

pilot::Plan plan_from(const QueueFlags& flags, const Queue::Address& address) {
  constexpr double memory_of_a_cpu = 2.0 * 1'024 * 1'024 * 1'024;
  pilot::Plan plan{.pool = pool_name(flags),
                   .most = whole_flag("--max", flags.most.value_or(""), 0, limits::max_pilots),
                   .has = parse_amounts(flags.has),
                   .max_idle = span_flag("--max-idle", flags.max_idle.value_or("1m")),
                   .interval = span_flag("--interval", flags.interval.value_or("10s")),
                   .server = flags.connect.value_or(address.server),
                   .cacert = address.cacert.empty() ? "" : std::filesystem::absolute(address.cacert).string(),
                   .program = flags.program,
                   .exec = flags.exec,
                   .enforces = flags.enforce,
                   .site_flags = flags.command};
  if (plan.interval > std::chrono::hours{1})
    refuse_flag("--interval", flags.interval.value_or(""), "this is over an hour");
  if (plan.has["cpus"] == 0)
    plan.has.set("cpus", static_cast<double>(parse_workers(flags.workers.value_or("1"), 1)));
  if (plan.has["memory"] == 0) plan.has.set("memory", plan.has["cpus"] * memory_of_a_cpu);
  plan.slots =
      flags.workers
          ? parse_workers(flags.workers, 1)
          : std::min(static_cast<std::size_t>(std::max(std::ceil(plan.has["cpus"]), plan.has["gpus"])),
                     limits::max_workers);
  if (flags.max_time || flags.cluster == "slurm")
    plan.max_time = span_flag("--max-time", flags.max_time.value_or("4h"));
  if (plan.max_time && *plan.max_time < std::chrono::seconds{5})
    refuse_flag("--max-time", flags.max_time.value_or(""), "this is under 5 seconds");
  if (plan.server.empty())
    throw text::InputError(
        "fairfeed: pilots reach the queue over TCP; give --connect the URL of a server that has --listen, as "
        "the cluster's machines see it");
  if (!plan.server.starts_with("http://") && !plan.server.starts_with("https://"))
    refuse_flag("--connect", plan.server, "write a URL like https://login:7700");
  if (!plan.cacert.empty() && !std::filesystem::is_regular_file(plan.cacert))
    refuse_flag("--cacert", plan.cacert, "there is no such file");
  return plan;
}

}  // namespace

int keep_pilots(const QueueFlags& flags) {
  const bool is_slurm = flags.cluster == "slurm";
  if (!is_slurm && flags.cluster != "kubernetes")
    refuse_flag("--on", flags.cluster.value_or(""), "write slurm or kubernetes");
  if (is_slurm == flags.pod_template.has_value())
    throw text::InputError("fairfeed: --template FILE is needed with --on kubernetes, and only there");
  if (!is_slurm && flags.logs) refuse_flag("--logs", *flags.logs, "this is only for --on slurm");
  const Queue::Address address = address_of(flags);
  const pilot::Plan plan = plan_from(flags, address);
  os::Signals signals = watch_signals();
  const std::unique_ptr<pilot::Cluster> cluster =
      is_slurm ? pilot::on_slurm(plan, flags.logs.value_or(client::state_folder() / "fairfeed-pilots"))
               : pilot::on_kubernetes(plan, flags.pod_template.value_or(""));
  text::say(fmt::format("fairfeed: keeping up to {} in the pool {}, each with cpus={} and memory={}",
                        text::format_count(plan.most, "pilot"), plan.pool, plan.has["cpus"],
                        text::format_size(plan.has["memory"])));
  for (const auto& [name, amount] : plan.has) {
    if (name != "cpus" && name != "memory" && name != "gpus")
      text::say(fmt::format(
                    "fairfeed: pilots will offer {}, which the cluster is not asked for; see that your {} it",
                    text::printable(name), is_slurm ? "flags for sbatch give them" : "template gives them"),
                text::Severity::warning);
  }
  client::Link link{address};
  link.patience = std::chrono::seconds{30};
  pilot::keep_pool(link, *cluster, plan, signals);
  return exit_ok;
}

}  // namespace fairfeed::cli
