// The runner is the first process of a job from sbatch or srun. It gives the job its variables and its files,
// runs the script, passes signals on, and ends as the script did.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <numeric>

#include <fmt/format.h>

#include "os/account.h"
#include "os/descendants.h"
#include "os/folder.h"
#include "os/host.h"
#include "os/program.h"
#include "os/signals.h"
#include "slurm/launch.h"
#include "slurm/relay.h"
#include "slurm/values.h"
#include "text/display.h"
#include "text/say.h"
#include "text/utf8.h"

namespace fairfeed::slurm {
namespace {

using namespace std::chrono_literals;
using os::Clock;

[[noreturn]] void die_of(int signal) {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  static_cast<void>(std::signal(signal, SIG_DFL));
  os::set_blocked(signal, false);
  static_cast<void>(std::raise(signal));
  ::_exit(1);
}

void add_variables_of_the_machine(Variables& variables) {
  const std::string host = os::host_name().substr(0, os::host_name().find('.'));
  for (const char* name : {"SLURMD_NODENAME", "SLURM_JOB_NODELIST", "SLURM_NODELIST", "HOSTNAME"})
    variables[name] = host;
  for (const char* name : {"SLURM_JOB_NUM_NODES", "SLURM_NNODES"}) variables[name] = "1";
  for (const char* name : {"SLURM_NODEID", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS"})
    variables[name] = "0";
  variables["SLURM_CLUSTER_NAME"] = cluster_name;
  variables["SLURM_JOB_USER"] = os::name_of(::geteuid());
  variables["SLURM_JOB_UID"] = std::to_string(::geteuid());
  variables["SLURM_JOB_GID"] = std::to_string(::getegid());
  for (const char* name : {"USER", "LOGNAME"}) variables.try_emplace(name, variables["SLURM_JOB_USER"]);
  if (variables.contains("SLURM_GPUS_ON_NODE"))
    variables["SLURM_JOB_GPUS"] = variables["CUDA_VISIBLE_DEVICES"];
  if (::access(variables["TMPDIR"].c_str(), W_OK) != 0) variables["TMPDIR"] = "/tmp";
}

// Any variables of Slurm that the job has already are of some other job, such as the pilot that it runs in.
Variables variables_for(const Launch& launch) {
  Variables given = os::all_variables();
  Variables variables = given;
  std::erase_if(variables, [&](const auto& variable) {
    const std::string& name = variable.first;
    return (name.starts_with("SLURM") && name != "SLURM_CONF") || name.starts_with("FAIRFEED_SLURM_") ||
           std::ranges::count(launch.labels, name) > 0;
  });
  for (const auto& [name, value] : launch.variables) variables[name] = value;
  variables["SLURM_JOB_ID"] = variables["SLURM_JOBID"] = given.at("FAIRFEED_JOB_ID");
  if (given.contains("slurm_index") && launch.variables.contains("SLURM_ARRAY_TASK_COUNT")) {
    variables["SLURM_ARRAY_TASK_ID"] = given["slurm_index"];
    variables["SLURM_ARRAY_JOB_ID"] =
        given.contains("slurm_array") ? given["slurm_array"] : given["FAIRFEED_JOB_ID"];
  }
  if (const std::int64_t attempt = whole_in(given["FAIRFEED_ATTEMPT"]).value_or(1); attempt > 1)
    variables["SLURM_RESTART_COUNT"] = std::to_string(attempt - 1);
  add_variables_of_the_machine(variables);
  return variables;
}

// This reads the #! line as the kernel would, which would refuse to run a script on a disk that is mounted
// noexec.
Words interpreter_of(std::string_view script) {
  const std::string_view line = text::trimmed(script.substr(2, script.find('\n') - 2));
  const std::size_t space = line.find_first_of(" \t");
  if (space == std::string_view::npos) return {std::string{line}};
  return {std::string{line.substr(0, space)}, std::string{text::trimmed(line.substr(space))}};
}

std::vector<int> every_signal() {
  std::vector<int> all(NSIG - 1);
  std::iota(all.begin(), all.end(), 1);
  return all;
}

class Runner {
 public:
  Runner(const Launch& launch, const Variables& variables) : launch_(launch), variables_(variables) {
    const std::string limit = os::variable("FAIRFEED_TIMEOUT").value_or("");
    if (limit.empty()) return;
    const auto length = std::chrono::round<Clock::duration>(std::chrono::duration<double>{std::stod(limit)});
    ends_at_ = Clock::now() + length;
    // A warning that is due before the job starts would find nothing ready for it.
    const Clock::duration lead = std::chrono::seconds{launch.warning_seconds};
    if (launch.warning != 0) warns_at_ = ends_at_ - (lead < length ? lead : length / 2);
  }

  // Returns the script's status, as from `wait`.
  int run() {
    start();
    while (!status_ || (is_stopping_ && has_children_ && Clock::now() < gives_up_at_)) {
      pipes_.wait(signals_.fd(), std::min({warns_at_, stops_at_, gives_up_at_}));
      take_signals();
      if (Clock::now() >= warns_at_) warn();
      if (Clock::now() >= stops_at_) stop_for_a_requeue();
      if (Clock::now() >= gives_up_at_) kill_all();
    }
    take_signals();
    if (launch_.streams == Launch::Streams::relayed)
      os::kill_descendants();  // the one that passes on the input
    pipes_.drain();
    return is_requeued_ ? requeue_signal : *status_;
  }

 private:
  static constexpr Clock::time_point never = Clock::time_point::max();

  // The job's own folder comes first on its PATH, so that it finds our commands whatever was exported.
  void start() {
    os::adopt_orphans();
    const Allocation allocation{folder_.path(), ::getpid(), ::getppid(), launch_.runs_once,
                                launch_.script.empty()};
    locks_ = allocation.locks();
    os::Command command{{"srun"}, variables_};
    allocation.set_in(command.variables);
    link_commands(folder_.path());
    command.variables["PATH"] = folder_.path().string() + ":" + command.variables["PATH"];
    if (!launch_.script.empty()) {
      command.words = interpreter_of(launch_.script);
      if (command.words.size() > 1 && command.words[0].ends_with("bash"))
        keep_path_after_a_login(command.variables);
      const std::string& script = command.words.emplace_back(folder_.path() / "slurm_script");
      const os::Descriptor file = os::open_file(script, O_WRONLY | O_CREAT);
      os::write_all(file.get(), launch_.script);
      ::fchmod(file.get(), S_IRWXU);
    }
    command.words.insert(command.words.end(), launch_.arguments.begin(), launch_.arguments.end());
    if (launch_.streams == Launch::Streams::to_files) open_files();
    std::array<os::Descriptor, 3> relayed;
    if (launch_.streams == Launch::Streams::relayed) {
      relayed = relay_streams(pipes_);
      command.streams = {relayed[0].get(), relayed[1].get(), relayed[2].get()};
    }
    child_ = os::start(command);
  }

  // `bash -l` sets the PATH afresh, and then reads the file that BASH_ENV names.
  void keep_path_after_a_login(Variables& variables) const {
    const std::string own = variables["BASH_ENV"];
    os::write_all(
        os::open_file(variables["BASH_ENV"] = folder_.path() / "bash_env", O_WRONLY | O_CREAT).get(),
        fmt::format("BASH_ENV={}\nif [ -r \"$BASH_ENV\" ]; then . \"$BASH_ENV\"; fi\nPATH={}:$PATH\n",
                    text::shell_word(own), text::shell_word(folder_.path().string())));
  }

  void open_files() const {
    const os::Descriptor output = open_output(launch_.output, variables_);
    const os::Descriptor error = open_output(launch_.error, variables_);
    ::dup2(output.get(), STDOUT_FILENO);
    ::dup2(error.get(), STDERR_FILENO);
    if (!launch_.input.empty())
      ::dup2(os::open_file(file_named(launch_.input, variables_), O_RDONLY).get(), STDIN_FILENO);
  }

  // The worker sends its SIGTERM to all the job's processes, so that one is not passed on. One
  // that a user has sent to the job's first process is for the script.
  void take_signals() {
    while (const std::optional<int> signal = signals_.take()) {
      if (signal == requeue_signal && !std::exchange(is_requeued_, true) && !is_stopping_)
        stops_at_ = Clock::now() + 500ms;
      if (signal == order_to_terminate_all) os::signal_descendants(SIGTERM);
      if (signals_.was_queued() && *signal < order_to_terminate_all)
        obey(order_for(*signal, true).value_or(0));
      if (signal == SIGTERM && !signals_.was_queued() && signals_.sender() == ::getppid())
        note_stop(Clock::now() + 1s >= ends_at_ ? " DUE TO TIME LIMIT" : "");
      if (signal == SIGSYS) throw Failure("some of the job's input was lost on its way");
      obey(*signal);
    }
    int status = 0;
    pid_t ended = 0;
    while ((ended = ::waitpid(-1, &status, WNOHANG)) > 0) {
      if (ended == child_) status_ = status;
    }
    has_children_ = ended == 0;
  }

  void obey(int order) const {
    const std::optional<std::pair<int, bool>> meaning = meaning_of(order);
    if (!meaning || status_) return;
    if (meaning->second && !launch_.script.empty()) {
      ::kill(child_, meaning->first);
      return;
    }
    const os::Descriptor locks = os::open_file(locks_, O_RDWR | O_CREAT);
    for (off_t step = 0, count = ::lseek(locks.get(), 0, SEEK_END); step < count; ++step) {
      if (const pid_t srun = os::holder_of_byte(locks, Allocation::first_step + step)) ::kill(srun, order);
    }
  }

  void warn() {
    warns_at_ = never;
    obey(launch_.warning);
  }

  void stop_for_a_requeue() {
    stops_at_ = never;
    note_stop(" DUE TO JOB REQUEUE");
    os::signal_descendants(SIGTERM);
    os::signal_descendants(SIGCONT);
  }

  // It gives up a second before the worker would kill it, so that it can still remove its folder.
  void note_stop(std::string_view cause) {
    if (launch_.script.empty() && !is_requeued_) return;
    if (std::exchange(is_stopping_, true)) return;
    gives_up_at_ = Clock::now() + kill_wait - 1s;
    text::say(fmt::format("slurmstepd: error: *** JOB {} ON {} CANCELLED AT {}{} ***",
                          variables_.at("SLURM_JOB_ID"), variables_.at("SLURMD_NODENAME"),
                          date_of(seconds_now(), ""), cause));
  }

  void kill_all() {
    gives_up_at_ = never;
    os::kill_descendants();
    has_children_ = false;
    status_ = status_.value_or(SIGKILL);
  }

  const Launch& launch_;
  const Variables& variables_;
  os::Signals signals_{every_signal()};
  const os::Folder folder_ = os::Folder::temporary();
  std::filesystem::path locks_;
  Pipes pipes_;
  pid_t child_ = 0;
  std::optional<int> status_;
  bool has_children_ = true;
  bool is_requeued_ = false;
  bool is_stopping_ = false;
  Clock::time_point ends_at_ = never;
  Clock::time_point warns_at_ = never;
  Clock::time_point stops_at_ = never;  // by then the scontrol that asked for a requeue has returned
  Clock::time_point gives_up_at_ = never;
};

}  // namespace

int run_job(const Call& /*call*/) {
  const std::optional<std::string> json = os::variable(launch_variable);
  if (!json) throw Failure("this command is only for the jobs of sbatch and srun");
  const Launch launch = decode_launch(*json);
  if (launch.needs_a_failure && os::variable("FAIRFEED_ENDED_STATE") == "done") {
    text::say("fairfeed: this job was to run only after a failure, and there was none");
    die_of(unmet_signal);
  }
  Variables variables = variables_for(launch);
  if (launch.runs_once && variables.contains("SLURM_RESTART_COUNT")) {
    const std::string cause =
        "this job was cut short, and it is not run again, as it is an srun or has --no-requeue";
    variables["SLURM_OPEN_MODE"] = "a";
    if (!launch.script.empty())
      os::write_all(open_output(launch.error, variables).get(), "fairfeed: " + cause + "\n");
    throw Failure(cause);
  }
  ::setenv("TMPDIR", variables.at("TMPDIR").c_str(), 1);  // NOLINT(concurrency-mt-unsafe): one thread
  const int status = Runner{launch, variables}.run();
  if (WIFSIGNALED(status)) die_of(WTERMSIG(status));
  return WEXITSTATUS(status);
}

}  // namespace fairfeed::slurm
