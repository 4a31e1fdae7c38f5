#include "slurm/request.h"

#include <random>

#include <fmt/format.h>

#include "client/upload.h"
#include "job/environment.h"
#include "os/host.h"
#include "os/signals.h"
#include "slurm/values.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/say.h"

namespace fairfeed::slurm {
namespace {

// Returns what the largest machine has, among those that are taking jobs and have the devices.
Json largest_machine(client::Channel& queue, std::string_view flag, const Size& size) {
  Json largest;
  const Json workers = queue.get("/v1/workers").at("workers");
  for (const Json& worker : workers) {
    const Json& has = worker.at("has");
    const auto has_enough = [&](const auto& device) {
      return has.value(device.first, 0.0) >= static_cast<double>(device.second);
    };
    const bool takes_jobs =
        worker.at("state") == "idle" || worker.at("state") == "busy" || worker.at("state") == "pending";
    if (takes_jobs && has.contains("cpus") && std::ranges::all_of(size.devices, has_enough) &&
        (largest.is_null() || has.at("cpus") > largest.at("cpus")))
      largest = has;
  }
  if (largest.is_null())
    throw Failure(fmt::format(
        "{} asks for all of a machine, and none that would do is taking jobs; ask for an amount", flag));
  return largest;
}

// Parses [R:][B:]SIGNAL[@SECONDS].
void read_warning(const std::string& value, Launch& launch) {
  const std::size_t colon = value.rfind(':');
  const std::size_t from = colon == std::string::npos ? 0 : colon + 1;
  const std::size_t at = value.find('@', from);
  const std::optional<int> signal = os::signal_named(value.substr(from, at - from));
  const std::optional<int> order = order_for(signal.value_or(0), value.find_first_of("Bb") < from);
  const std::optional<std::int64_t> seconds = at == std::string::npos ? 60 : whole_in(value.substr(at + 1));
  if (!order || !seconds || *seconds > 65'535)
    refuse_value("signal", value, "a signal like USR1 or TERM, perhaps with B: before it and @SECONDS after");
  launch.warning = *order;
  launch.warning_seconds = *seconds;
}

}  // namespace

Request::Request(const Call& call, const Flags& flags, Launch launch, const std::string& command)
    : call_(call), flags_(flags), launch_(std::move(launch)) {
  if (flags.has("nodelist"))
    throw Failure("--nodelist is not supported, as a job goes to any machine that has what it needs");
  if (flags.has("tmp")) call.warn("--tmp is not checked, so the job may get a machine with less room");
  if (!is_named(flags.value("mail-type").value_or("none"), "none"))
    call.warn("--mail-type is ignored, as fairfeed sends no mail");
  launch_.runs_once = launch_.runs_once || flags.last_of({"requeue", "no-requeue"}) == "no-requeue";
  job_ = {{"grace", kill_wait.count()}, {"requeue_on", -requeue_signal}};
  if (launch_.runs_once) set_label("slurm_once", "1");
  read_names(command);
  read_size();
  read_times();
  read_files();
  read_array();
  if (const std::string list = flags.value("dependency").value_or(""); !list.empty()) {
    dependencies_ = Dependencies{call.queue(), list, job_["labels"]["name"]};
    launch_.needs_a_failure = dependencies_.needs_a_failure();
    set_label("slurm_dependency", list);
    launch_.variables["SLURM_JOB_DEPENDENCY"] = list;
  }
}

void Request::set_label(const std::string& name, const std::string& value) {
  if (!value.empty()) job_["labels"][name] = value;
}

// The command starts with the job's name, for `fairfeed ps` to show, and for a policy to learn run times by.
void Request::read_names(const std::string& command) {
  const std::string program = command.substr(0, command.find(' '));
  const std::string name = flags_.value("job-name").value_or(program.substr(program.rfind('/') + 1));
  job_["command"] = fmt::format(R"(: {} {}; exec "$FAIRFEED_PROGRAM" {})", call_.name, text::shell_word(name),
                                runner_command);
  job_["labels"]["name"] = launch_.variables["SLURM_JOB_NAME"] = name;
  const Words partitions = split(flags_.value("partition").value_or(""), ',');
  const std::string partition = launch_.variables["SLURM_JOB_PARTITION"] =
      partitions.empty() ? std::string{usual_partition} : partitions[0];
  if (partitions.size() > 1) call_.warn("only the first partition is used, which is " + partition);
  if (partition != usual_partition) set_label("partition", partition);
  for (const auto& [flag, variable] : {std::pair{"account", "SLURM_JOB_ACCOUNT"}, {"qos", "SLURM_JOB_QOS"}}) {
    set_label(flag, flags_.value(flag).value_or(""));
    if (flags_.has(flag)) launch_.variables[variable] = flags_.value(flag).value_or("");
  }
  set_label("slurm_comment", flags_.value("comment").value_or(""));
  set_label("slurm_command", text::clipped(command, 500));
  if (const std::optional<std::string> nice = flags_.value("nice")) {
    const std::optional<std::int64_t> amount =
        nice->empty() ? 100 : whole_in(nice->substr(nice->starts_with('-') ? 1 : 0));
    if (!amount) refuse_value("nice", *nice, "a whole number");
    job_["priority"] = nice->starts_with('-') ? *amount : -*amount;
  }
}

void Request::read_size() {
  Size size{call_, flags_};
  Json& need = job_["need"] = size.devices;
  if (flags_.has("exclusive")) need = largest_machine(call_.queue(), "--exclusive", size);
  need["cpus"] = size.cpus = std::max(size.cpus, need.value("cpus", std::int64_t{}));
  if (size.megabytes == 0)
    need["memory"] = largest_machine(call_.queue(), "--mem=0", size).value("memory", 0.0);
  if (size.megabytes > 0)
    need["memory"] = std::max(static_cast<double>(*size.megabytes) * megabyte, need.value("memory", 0.0));
  set_label("slurm_tasks", std::to_string(size.tasks.value_or(1)));

  const auto set = [&](const char* name, std::optional<std::int64_t> value) {
    if (value > 0) launch_.variables[name] = std::to_string(*value);
  };
  for (const char* name : {"SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE"}) set(name, size.cpus);
  for (const char* name : {"SLURM_NTASKS", "SLURM_NPROCS"}) set(name, size.tasks);
  set("SLURM_TASKS_PER_NODE", size.tasks.value_or(1));
  set("SLURM_NTASKS_PER_NODE", flags_.number(flags_.last_of({"ntasks-per-node", "tasks-per-node"})));
  set("SLURM_CPUS_PER_TASK", size.cpus_per_task);
  set("SLURM_CPUS_PER_GPU", flags_.number("cpus-per-gpu"));
  set("SLURM_GPUS_ON_NODE", need.value("gpus", std::int64_t{}));
  set("SLURM_GPUS_PER_TASK", size.gpus_per_task);
  set("SLURM_OVERCOMMIT", flags_.has("overcommit") ? 1 : 0);
  for (const auto& [flag, name] :
       {std::pair{"gpus", "SLURM_GPUS"}, {"gpus-per-node", "SLURM_GPUS_PER_NODE"}}) {
    if (flags_.has(flag)) launch_.variables[name] = flags_.value(flag).value_or("");
  }
  const std::string memory = flags_.last_of({"mem", "mem-per-cpu", "mem-per-gpu"});
  if (memory == "mem")
    set("SLURM_MEM_PER_NODE", static_cast<std::int64_t>(need.value("memory", 0.0) / megabyte));
  if (memory.size() > 3)
    set(memory == "mem-per-cpu" ? "SLURM_MEM_PER_CPU" : "SLURM_MEM_PER_GPU",
        megabytes_in(memory, flags_.value(memory).value_or("")));
}

void Request::read_times() {
  if (const std::optional<std::string> limit = flags_.value("time"))
    job_["timeout"] = 60 * minutes_in("time", *limit);
  if (const std::optional<std::string> begin = flags_.value("begin"))
    job_["at"] = time_in("begin", *begin, true);
  if (const std::optional<std::string> warning = flags_.value("signal")) read_warning(*warning, launch_);
}

// The step of an srun opens its own files, and enters its own folder.
void Request::read_files() {
  const std::filesystem::path here = std::filesystem::current_path();
  launch_.variables["SLURM_SUBMIT_DIR"] = job_["folder"] = here.string();
  launch_.variables["SLURM_SUBMIT_HOST"] = os::host_name();
  if (flags_.has("open-mode")) launch_.variables["SLURM_OPEN_MODE"] = open_mode_of(flags_);
  if (launch_.script.empty()) {
    job_["terminal"] = true;
    return;
  }
  launch_.variables["ENVIRONMENT"] = "BATCH";
  if (const std::optional<std::string> folder = flags_.value("chdir"))
    job_["folder"] = (here / *folder / "").lexically_normal().parent_path().string();
  launch_.input = flags_.value("input").value_or("");
  launch_.output = flags_.value("output").value_or(flags_.has("array") ? "slurm-%A_%a.out" : "slurm-%j.out");
  launch_.error = flags_.value("error").value_or(launch_.output);
  if (launch_.output.empty() || launch_.error.empty())
    refuse_value(launch_.output.empty() ? "output" : "error", "", "a file's name");
  set_label("slurm_output", launch_.output);
  set_label("slurm_error", flags_.value("error").value_or(""));
}

void Request::read_array() {
  const std::optional<std::string> written = flags_.value("array");
  if (!written) return;
  const bool has_brackets = written->starts_with('[') && written->ends_with(']');
  const std::vector<std::int64_t>& indexes =
      array_.emplace(job::parse_array(has_brackets ? written->substr(1, written->size() - 2) : *written))
          .indexes;
  std::random_device random;
  job_["batch"] = fmt::format("array-{:08x}{:08x}", random(), random());
  if (array_->at_once > 0) job_["max_running"] = array_->at_once;
  const bool is_even = indexes.size() > 1 && written->find(',') == std::string::npos;
  launch_.variables.insert(
      {{"SLURM_ARRAY_TASK_COUNT", std::to_string(indexes.size())},
       {"SLURM_ARRAY_TASK_MIN", std::to_string(indexes.front())},
       {"SLURM_ARRAY_TASK_MAX", std::to_string(indexes.back())},
       {"SLURM_ARRAY_TASK_STEP", std::to_string(is_even ? indexes[1] - indexes[0] : 1)}});
}

// Returns the variables that the job gets from this shell. The runner sets those that would be lost on their
// way to it: the ones that a label hides, Slurm's own, and those whose names sh drops, as of an exported
// function.
Variables Request::carried_variables() {
  Words unreadable;
  const job::Labels pairs = job::own_environment(unreadable).variables;
  for (const std::string& name : unreadable)
    call_.warn("the job does not get " + name + ", which is not UTF-8");
  Variables own{pairs.begin(), pairs.end()};
  std::erase_if(own, [](const auto& variable) {
    return variable.first.starts_with("SLURM") && variable.first != "SLURM_CONF";
  });
  Variables variables = exported(flags_.value("export").value_or("ALL"), own);
  launch_.labels = {"slurm_array", "slurm_index"};
  for (const auto& [label, value] : job_.at("labels").items()) launch_.labels.push_back(label);
  std::erase_if(variables, [&](const auto& variable) {
    const std::string& name = variable.first;
    const bool is_plain = std::ranges::all_of(
        name, [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; });
    if (is_plain && !name.starts_with("SLURM") && std::ranges::count(launch_.labels, name) == 0) return false;
    launch_.variables.insert(variable);
    return true;
  });
  return variables;
}

// All the jobs of an array share one copy of the script, in their environment. The first is sent alone, since
// the others have its id.
std::int64_t Request::submit() {
  Variables variables = carried_variables();
  const std::string launch = encode_launch(launch_);
  if (job::is_a_credential(launch_variable, launch))
    throw Failure(
        "the script has a token of fairfeed in it, which the queue does not store; have it read a file");
  array_ ? static_cast<void>(variables[launch_variable] = launch)
         : static_cast<void>(job_["env"][launch_variable] = launch);
  client::Upload upload{call_.queue()};
  upload.set_environment({{variables.begin(), variables.end()}, job::own_umask()});
  for (const std::int64_t index : array_ ? array_->indexes : std::vector<std::int64_t>{0}) {
    if (array_) job_["labels"]["slurm_index"] = std::to_string(index);
    upload.add(dependencies_.added_to(job_, array_ ? std::optional{index} : std::nullopt));
    if (!array_ || !upload.ids().empty()) continue;
    upload.flush();
    job_["labels"]["slurm_array"] = std::to_string(upload.ids()[0]);
  }
  upload.finish();
  if (upload.is_paused())
    call_.warn("the queue or this user is paused, so the job waits for `fairfeed resume`");
  if (!launch_.script.empty()) remark(upload.ids().at(0));
  return upload.ids().at(0);
}

// Slurm refuses a job that no machine could run. Here a machine for it may yet come.
void Request::remark(std::int64_t id) const try {
  if (call_.queue().is_served() && job_.at("need") == Json{{"cpus", 1}}) return;
  const Json why = call_.queue().get(fmt::format("/v1/jobs/{}/why", id), {{"brief", "true"}});
  if (why.at("cause") == "no_worker" || why.at("cause") == "no_server" || why.at("cause") == "budget")
    call_.warn(why.at("text"));
} catch (const QueueError&) {
  // The job is stored, and this was only a hint.
}

void Request::forecast() const {
  const Json reply = call_.queue().post("/v1/forecast", dependencies_.added_to(job_, std::nullopt));
  text::say(call_.name + ": " + text::printable(reply.at("text").get<std::string>()));
}

}  // namespace fairfeed::slurm
