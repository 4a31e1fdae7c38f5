#include "slurm/options.h"

#include <fmt/format.h>

#include "os/program.h"
#include "slurm/values.h"
#include "text/display.h"

namespace fairfeed::slurm {
namespace {

Grammar with_common_flags(const std::string& used, const std::string& ignored,
                          const std::string& unsupported) {
  return {
      "A,account= b,begin= D,chdir= comment= cpus-per-gpu= c,cpus-per-task= d,dependency= e,error= "
      "exclusive=? export= "
      "G,gpus= gpus-per-node= gpus-per-socket= gpus-per-task= gres= i,input= J,job-name= mail-type= mem= "
      "mem-per-cpu= "
      "mem-per-gpu= mincpus= nice=? w,nodelist= N,nodes= n,ntasks= ntasks-per-gpu= ntasks-per-node= "
      "tasks-per-node= open-mode= o,output= "
      "O,overcommit p,partition= q,qos= Q,quiet signal= test-only t,time= tmp= " +
          used,
      "acctg-freq= M,clusters= cluster= contiguous cores-per-socket= cpu-freq= delay-boot= m,distribution= "
      "B,extra-node-info= gpu-bind= gpu-freq= "
      "gres-flags= hint= mail-user= mcs-label= mem-bind= network= k,no-kill=? ntasks-per-core= "
      "ntasks-per-socket= s,oversubscribe power= "
      "prefer= profile= propagate=? sockets-per-node= spread-job switches= threads-per-core= time-min= "
      "use-min-nodes v,verbose wckey= " +
          ignored,
      {{"C,constraint= cluster-constraint= x,exclude= F,nodefile= reservation=",
        "a job goes to any machine that has what it needs; give such machines a resource with --has, and ask "
        "for it with --gres"},
       {"H,hold", "a job cannot be held by hand; use --begin or --dependency"},
       {"L,licenses=", "there are no licenses; a limit in the policy does the same"},
       {"gid= uid=", "a job runs as its submitter"},
       {"bb= bbf= container= S,core-spec= deadline= priority= reboot thread-spec= " + unsupported,
        "fairfeed has nothing like that"}},
      true};
}

void check_one_node(const std::string& nodes) {
  const std::optional<std::int64_t> least = whole_in(nodes.substr(0, nodes.find_first_of("-,")));
  if (!least) refuse_value("nodes", nodes, "1");
  if (*least > 1)
    throw Failure(
        fmt::format("--nodes={} is not supported, as a job runs on one machine", text::printable(nodes)));
}

// A count may end in K, M, G or T, for a power of 1,024.
std::optional<std::int64_t> count_in(std::string_view text) {
  const std::size_t power = std::string_view{"kKmMgGtT"}.find(text.back());
  if (power == std::string_view::npos) return whole_in(text);
  const std::optional<std::int64_t> count = whole_in(text.substr(0, text.size() - 1));
  return count && *count < 1'000'000 ? std::optional{*count << (10 * (power / 2 + 1))} : std::nullopt;
}

// Reads the end of a device's name, such as 2, a100:2 or a100.
std::int64_t count_of_devices(const Call& call, const std::string& flag, const Words& parts) {
  const std::optional<std::int64_t> count = parts.empty() ? std::nullopt : count_in(parts.back());
  const std::size_t types = parts.size() - (count ? 1 : 0);
  if (types > 1 || (count > 1'000'000 && flag != "gres") || (types == 0 && !count && flag != "gres"))
    refuse_value(flag, fmt::format("{}", fmt::join(parts, ":")), "a count, or TYPE:COUNT");
  if (types == 1)
    call.warn(fmt::format("the type {} in --{} is not checked, so the job may get any type",
                          text::quote(parts[0]), flag));
  return count.value_or(1);
}

std::map<std::string, std::int64_t> devices_in(const Call& call, const std::string& gres) {
  std::map<std::string, std::int64_t> devices;
  for (const std::string& item : split(gres.starts_with("gres/") ? gres.substr(5) : gres, ',')) {
    const Words parts = split(item, ':');
    if (parts.empty()) refuse_value("gres", gres, "NAME:COUNT, like gpu:2");
    if (!is_named(item, "none"))
      devices[parts[0] == "gpu" ? "gpus" : parts[0]] +=
          count_of_devices(call, "gres", {parts.begin() + 1, parts.end()});
  }
  return devices;
}

}  // namespace

const Grammar& batch_grammar() {
  static const Grammar grammar =
      with_common_flags("a,array= ignore-pbs no-requeue parsable requeue W,wait wrap=",
                        "get-user-env=? kill-on-invalid-dep= wait-all-nodes=", "batch= export-file=");
  return grammar;
}

const Grammar& run_grammar() {
  static const Grammar grammar =
      with_common_flags("jobid= K,kill-on-bad-exit=? l,label mpi= overlap pty",
                        "cpu-bind= cpu_bind= X,disable-status exact external-launcher E,preserve-env "
                        "quit-on-interrupt r,relative= slurmd-debug= T,threads= u,unbuffered W,wait= whole",
                        "bcast=? epilog= het-group= I,immediate=? multi-prog Z,no-allocate prolog= "
                        "resv-ports=? task-epilog= task-prolog= x11=?");
  return grammar;
}

Flags flags_in_variables(const std::string& prefix) {
  Flags flags;
  for (const auto& [name, flag] : {std::pair{"ACCOUNT", "account"},
                                   {"ARRAY_INX", "array"},
                                   {"CPUS_PER_GPU", "cpus-per-gpu"},
                                   {"ERROR", "error"},
                                   {"EXCLUSIVE", "exclusive"},
                                   {"EXPORT", "export"},
                                   {"GPUS", "gpus"},
                                   {"GPUS_PER_NODE", "gpus-per-node"},
                                   {"GPUS_PER_TASK", "gpus-per-task"},
                                   {"GRES", "gres"},
                                   {"INPUT", "input"},
                                   {"JOB_NAME", "job-name"},
                                   {"MEM_PER_CPU", "mem-per-cpu"},
                                   {"MEM_PER_GPU", "mem-per-gpu"},
                                   {"MEM_PER_NODE", "mem"},
                                   {"NO_REQUEUE", "no-requeue"},
                                   {"OPEN_MODE", "open-mode"},
                                   {"OUTPUT", "output"},
                                   {"PARTITION", "partition"},
                                   {"QOS", "qos"},
                                   {"SIGNAL", "signal"},
                                   {"TIMELIMIT", "time"},
                                   {"WAIT", "wait"}}) {
    if (std::optional<std::string> value = os::variable(prefix + name)) flags.add(flag, std::move(*value));
  }
  for (const char* name : {"CONSTRAINT", "RESERVATION"}) {
    if (!os::variable(prefix + name).value_or("").empty())
      throw Failure(
          fmt::format("${}{} is not supported, as a job goes to any machine that has what it needs; unset it",
                      prefix, name));
  }
  return flags;
}

// Of the flags that say the same thing in different ways, the last one counts.
Size::Size(const Call& call, const Flags& flags)
    : tasks(flags.number("ntasks")),
      cpus_per_task(flags.number("cpus-per-task")),
      devices(devices_in(call, flags.value("gres").value_or(""))) {
  check_one_node(flags.value("nodes").value_or("1"));
  const std::optional<std::int64_t> on_a_node =
      flags.number(flags.last_of({"ntasks-per-node", "tasks-per-node"}));
  if (on_a_node && tasks > on_a_node)
    throw Failure("--ntasks is over --ntasks-per-node, and a job runs on one machine");
  if (!tasks) tasks = on_a_node;

  const std::string others = flags.last_of({"gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task"});
  if (!others.empty() && (!devices.contains("gpus") || flags.last_of({others, "gres"}) == others))
    devices["gpus"] = count_of_devices(call, others, split(flags.value(others).value_or(""), ':'));
  if (const std::optional<std::string> each = flags.value("gpus-per-task")) {
    gpus_per_task = whole_in(each->substr(each->rfind(':') + 1)).value_or(1);
    devices["gpus"] = std::max(devices["gpus"], gpus_per_task * tasks.value_or(1));
  }
  std::erase_if(devices, [](const auto& entry) { return entry.second == 0; });
  const std::int64_t gpus = devices.contains("gpus") ? devices.at("gpus") : 0;
  if (gpus > 1'000'000) throw Failure("no machine has so many GPUs");
  if (const auto each = flags.number("ntasks-per-gpu"); each && !tasks && gpus > 0) tasks = *each * gpus;

  cpus = cpus_per_task.value_or(1) * (flags.has("overcommit") ? 1 : tasks.value_or(1));
  cpus =
      std::max({cpus, gpus * flags.number("cpus-per-gpu").value_or(0), flags.number("mincpus").value_or(0)});

  const std::string memory = flags.last_of({"mem", "mem-per-cpu", "mem-per-gpu"});
  if (memory == "mem-per-gpu" && gpus == 0)
    throw Failure("--mem-per-gpu needs some GPUs; ask for them with --gpus");
  if (memory.empty()) return;
  const std::int64_t unless_by_cpu = memory == "mem" ? 1 : gpus;
  const std::int64_t each = megabytes_in(memory, flags.value(memory).value_or(""));
  const std::int64_t count = memory == "mem-per-cpu" ? cpus : unless_by_cpu;
  if (each > 1'000'000'000 / std::max<std::int64_t>(count, 1))
    refuse_value(memory, flags.value(memory).value_or(""), "less");
  megabytes = each * count;
}

std::string open_mode_of(const Flags& flags) {
  const std::string mode = flags.value("open-mode").value_or("t");
  if (!mode.starts_with('a') && !mode.starts_with('t')) refuse_value("open-mode", mode, "append or truncate");
  return mode.substr(0, 1);
}

Variables exported(const std::string& value, const Variables& all) {
  const Words items = split(value, ',');
  const auto is_all = [](const std::string& item) { return is_named(item, "ALL"); };
  Variables chosen = std::ranges::any_of(items, is_all) ? all : Variables{};
  for (const auto& [name, own] : all) {
    if (name.starts_with("SLURM") || name.starts_with("FAIRFEED_") || std::ranges::count(items, name) > 0)
      chosen[name] = own;
  }
  for (const std::string& item : items) {
    const std::size_t equals = item.find('=');
    if (equals == 0)
      refuse_value("export", value, "ALL, NONE, or names with commas, each perhaps with =VALUE");
    if (equals != std::string::npos) chosen[item.substr(0, equals)] = item.substr(equals + 1);
  }
  return chosen;
}

}  // namespace fairfeed::slurm
