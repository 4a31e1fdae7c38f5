// As much of `scontrol` as scripts and clients use.
#include <csignal>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/limits.h"
#include "job/array.h"
#include "os/program.h"
#include "os/signals.h"
#include "slurm/flags.h"
#include "slurm/jobs.h"
#include "slurm/launch.h"
#include "slurm/nodes.h"
#include "slurm/values.h"
#include "text/display.h"

namespace fairfeed::slurm {
namespace {

void print_record(const Flags& flags, Words lines) {
  for (std::string& line : lines) line = text::printable(line);
  print(fmt::format("{}\n{}", fmt::join(lines, flags.has("oneliner") ? " " : "\n   "),
                    flags.has("oneliner") ? "" : "\n"));
}

Words lines_about(const Job& job) {
  const std::string array =
      job.index() ? fmt::format(" ArrayJobId={} ArrayTaskId={}", job.array_id(), job.shown_indexes()) : "";
  Words lines{fmt::format("JobId={}{} JobName={}", job.id(), array, job.name()),
              "UserId=" + job.at("user").get<std::string>(),
              fmt::format("Nice={} Account={} QOS={}", -job.at("priority").get<std::int64_t>(),
                          job.label("account", "(null)"), job.label("qos", "normal")),
              fmt::format("JobState={} Reason={} Dependency={}", job.state(), job.reason(),
                          job.state() == "PENDING" ? job.label("slurm_dependency", "(null)") : "(null)"),
              fmt::format("Restarts={} ExitCode={}:{}",
                          std::max(job.at("attempt").get<int>() - (job.has_run() ? 1 : 0), 0),
                          job.exit_status().first, job.exit_status().second),
              fmt::format("RunTime={} TimeLimit={}", clock_of(job.elapsed()), job.time_limit(false)),
              "SubmitTime=" + date_of(job.at("submitted"), "Unknown"),
              fmt::format("StartTime={} EndTime={}", date_of(job.started(), "Unknown"),
                          date_of(job.end(), "Unknown")),
              "Partition=" + job.partition(),
              "NodeList=" + job.node(),
              fmt::format("NumNodes=1 NumCPUs={} NumTasks={}", job.cpus(), job.label("slurm_tasks", "1")),
              "TRES=" + job.resources(),
              "Command=" + job.label("slurm_command", "(null)"),
              "WorkDir=" + job.at("folder").get<std::string>(),
              "StdErr=" + job.file("slurm_error"),
              "StdOut=" + job.file("slurm_output")};
  if (!job.label("slurm_comment").empty()) lines.push_back("Comment=" + job.label("slurm_comment"));
  return lines;
}

// The first job of an array has the array's id. Within that job, the id means the job alone.
Jobs jobs_meant(const Call& call, const Words& ids) {
  if (ids.size() == 1 && Allocation::of_this_process() && ids[0] == os::variable("SLURM_JOB_ID"))
    return list_jobs(call.queue(), {{"ids", ids[0]}});
  Jobs jobs = jobs_named(call.queue(), ids);
  if (jobs.empty()) throw Failure("Invalid job id specified");
  return jobs;
}

void show_hostnames(const std::string& list) {
  for (const std::string& item : split(list, ',')) {
    const std::size_t open = item.find('[');
    const std::size_t close = item.find(']', open);
    if (close == std::string::npos) print(item + '\n');
    if (close == std::string::npos) continue;
    const std::string ranges = item.substr(open + 1, close - open - 1);
    for (const std::int64_t number : job::parse_array(ranges).indexes)
      print(fmt::format("{}{:0{}}{}\n", item.substr(0, open), number,
                        std::min(ranges.find_first_of("-,"), ranges.size()), item.substr(close + 1)));
  }
}

void show_nodes(const Call& call, const Flags& flags, const Words& names) {
  std::vector<Node> nodes = all_nodes(call.queue());
  std::erase_if(
      nodes, [&](const Node& node) { return !names.empty() && std::ranges::count(names, node.name) == 0; });
  if (nodes.empty() && !names.empty())
    throw Failure(fmt::format("Node {} not found", text::printable(names[0])));
  for (Node& node : nodes) {
    std::ranges::transform(node.state, node.state.begin(),
                           [](unsigned char letter) { return static_cast<char>(std::toupper(letter)); });
    print_record(flags, {"NodeName=" + node.name,
                         fmt::format("CPUAlloc={} CPUTot={}", node.busy_cpus, node.cpus), "Gres=" + node.gres,
                         fmt::format("RealMemory={} AllocMem={}", node.megabytes,
                                     node.megabytes - node.free_megabytes),
                         "State=" + node.state});
  }
}

void show_config() {
  for (const auto& [name, value] : Variables{{"AccountingStorageType", "accounting_storage/slurmdbd"},
                                             {"ClusterName", std::string{cluster_name}},
                                             {"KillWait", fmt::format("{} sec", kill_wait.count())},
                                             {"MaxArraySize", std::to_string(limits::max_array)},
                                             {"MinJobAge", "300 sec"}})
    print(fmt::format("{:<23} = {}\n", name, value));
}

void show(const Call& call, const Flags& flags, const std::string& what, const Words& names) {
  if (is_named(what.substr(0, 3), "job")) {
    Jobs jobs = names.empty() ? unfinished_jobs(call.queue()) : jobs_meant(call, names);
    gather_arrays(jobs);
    for (const Job& job : jobs) print_record(flags, lines_about(job));
    if (jobs.empty()) print("No jobs in the system\n");
  } else if (is_named(what.substr(0, 8), "hostname")) {
    show_hostnames(names.empty() ? os::variable("SLURM_JOB_NODELIST").value_or("")
                                 : fmt::to_string(fmt::join(names, ",")));
  } else if (is_named(what.substr(0, 4), "node")) {
    show_nodes(call, flags, names);
  } else if (is_named(what.substr(0, 4), "part")) {
    print_record(flags, {"PartitionName=" + (names.empty() ? std::string{usual_partition} : names[0]),
                         "MaxNodes=1 MaxTime=UNLIMITED", "State=UP"});
  } else if (is_named(what.substr(0, 4), "conf")) {
    show_config();
  } else {
    throw Failure(
        fmt::format("`show {}` is not supported; there are job, node, partition, hostnames and config",
                    text::printable(what)));
  }
}

// A job asks its own runner, since it may have no token with which to ask the server.
void requeue(const Call& call, const Words& ids) {
  constexpr const char* runs_once = "a job of srun, or with --no-requeue, cannot be requeued";
  const std::optional<Allocation> own = Allocation::of_this_process();
  const std::string in_array = os::variable("SLURM_ARRAY_JOB_ID").value_or("") + "_" +
                               os::variable("SLURM_ARRAY_TASK_ID").value_or("");
  if (own && ids.size() == 1 && (ids[0] == os::variable("SLURM_JOB_ID") || ids[0] == in_array)) {
    if (own->runs_once) throw Failure(runs_once);
    os::set_blocked(SIGTERM, true);
    if (::kill(own->runner, requeue_signal) != 0) os::throw_errno("cannot requeue this job");
    return;
  }
  const Jobs jobs = jobs_meant(call, ids);
  if (std::ranges::any_of(jobs, [](const Job& job) { return job.runs_once() && job.at("attempt") > 0; }))
    throw Failure(runs_once);
  const std::int64_t ended = change_jobs(call.queue(), "/v1/retry", jobs);
  Jobs running;
  std::ranges::copy_if(jobs, std::back_inserter(running),
                       [](const Job& job) { return job.state() == "RUNNING"; });
  if (change_jobs(call.queue(), "/v1/requeue", running) + ended == 0)
    throw Failure("only a job that is running, has failed or was cancelled can be requeued");
}

}  // namespace

int scontrol(const Call& call) {
  const Flags flags{
      call, call.arguments, {"o,oneliner", "a,all M,clusters= d,details hide local Q,quiet v,verbose"}};
  Words words;
  for (const std::string& word : flags.words())
    std::ranges::move(split(word, word.starts_with("job") || word.starts_with("Job") ? '=' : ','),
                      std::back_inserter(words));
  if (words.size() >= 2 && words[0] == "show") {
    show(call, flags, words[1], {words.begin() + 2, words.end()});
  } else if (words.size() >= 2 && words[0] == "requeue") {
    requeue(call, {words.begin() + (is_named(words[1], "jobid") ? 2 : 1), words.end()});
  } else if (words == Words{"ping"}) {
    const bool is_up = call.queue().get("/v1/status", {{"limit", "0"}}).at("serving");
    print(fmt::format("Slurmctld(primary) at {} is {}\n", cluster_name, is_up ? "UP" : "DOWN"));
    return is_up ? 0 : 1;
  } else {
    throw Failure(fmt::format("`scontrol {}` is not supported; there are show, requeue and ping",
                              text::printable(words.empty() ? "" : words[0])));
  }
  return 0;
}

}  // namespace fairfeed::slurm
