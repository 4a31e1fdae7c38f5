#include "slurm/step.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <deque>
#include <fstream>
#include <set>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "os/descendants.h"
#include "os/program.h"
#include "os/signals.h"
#include "slurm/options.h"
#include "slurm/relay.h"
#include "slurm/values.h"
#include "text/say.h"

namespace fairfeed::slurm {
namespace {

// A step that holds the gate takes CPUs and GPUs as they come free. So no two steps each wait for the
// other's.
constexpr off_t gate_byte = 0;
constexpr off_t first_gpu_byte = 1;
constexpr off_t first_cpu_byte = 1'000'000;

// Waits until it has locked `count` of the `total` bytes from `first`, and returns their places among those.
std::set<std::size_t> lock_some(const os::Descriptor& file, off_t first, std::int64_t total,
                                std::int64_t count) {
  std::set<std::size_t> held;
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds{20})) {
    for (off_t place = 0; place < total && std::ssize(held) < count; ++place) {
      if (os::lock_byte(file, first + place)) held.insert(static_cast<std::size_t>(place));
    }
    if (std::ssize(held) == count) return held;
  }
}

// The names of a program's libraries are near its start.
bool uses_mpi(const std::string& program, const std::string& path) {
  for (const std::string& folder : program.find('/') == std::string::npos ? split(path, ':') : Words{"."}) {
    std::ifstream file{std::filesystem::path{folder} / program, std::ios::binary};
    std::string start(1'000'000, '\0');
    if (file.read(start.data(), std::ssize(start)).gcount() > 0)
      return start.starts_with("\177ELF") && start.find(std::string_view{"\0libmpi", 7}) != std::string::npos;
  }
  return false;
}

class Step {
 public:
  Step(const Call& call, const Flags& flags, const Allocation& allocation)
      : flags_(flags),
        allocation_(allocation),
        size_(call, flags),
        job_(os::all_variables()),
        tasks_(size_.tasks.value_or(is_nested() ? 1 : of_the_job("SLURM_NTASKS"))) {
    if (tasks_ > 1 && uses_mpi(flags.words()[0], job_["PATH"]))
      throw Failure(
          "srun cannot connect the tasks of an MPI program; start it with mpirun, which works within a job");
    if (allocation.is_an_srun && !is_nested()) return;
    minutes_ = minutes_in("time", flags.value("time").value_or("0"));
    for (const std::string name : {"begin", "dependency", "signal", "test-only"}) {
      if (flags.has(name))
        throw Failure("--" + name + " is not supported for a step within a job; give it to sbatch");
    }
  }

  int run() {
    reserve();
    std::vector<int> watched{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM};
    for (int order = SIGRTMIN; order <= SIGRTMAX; ++order) watched.push_back(order);
    os::Signals signals{watched};
    os::adopt_orphans();
    os::write_all(locks_.get(), "+");
    const off_t id = ::lseek(locks_.get(), 0, SEEK_CUR) - 1;
    if (!is_nested()) os::lock_byte(locks_, Allocation::first_step + id);
    start_tasks(id);
    if (minutes_ > 0) deadline_ = os::Clock::now() + std::chrono::minutes{minutes_};
    while (!running_.empty()) {
      pipes_.wait(signals.fd(), deadline_);
      if (deadline_ && os::Clock::now() >= *deadline_) stop_for_time();
      while (const std::optional<int> signal = signals.take()) pass_on(*signal, signals.sender());
      reap();
    }
    os::kill_descendants();
    pipes_.drain();
    for (Labelled& stream : labelled_) {
      if (!stream.partial.empty()) stream.take("\n");
    }
    return code_;
  }

 private:
  // Writes whole lines, each after its task's number.
  struct Labelled {
    void take(std::string_view bytes) {
      partial += bytes;
      std::string lines;
      std::size_t from = 0;
      for (std::size_t end = 0; (end = partial.find('\n', from)) != std::string::npos; from = end + 1)
        lines += label + partial.substr(from, end + 1 - from);
      partial.erase(0, from);
      os::write_all(to, lines);
    }

    int to;
    std::string label;
    std::string partial;
  };

  [[nodiscard]] bool is_nested() const { return job_.contains("SLURM_STEP_ID"); }
  [[nodiscard]] std::int64_t of_the_job(const char* name) const {
    return job_.contains(name) ? whole_in(job_.at(name)).value_or(1) : 1;
  }

  // A step that names no GPUs sees all the job's. One within another step shares what that one holds.
  void reserve() {
    const std::int64_t all = of_the_job("SLURM_CPUS_ON_NODE");
    const std::int64_t each = size_.cpus_per_task.value_or(
        std::clamp<std::int64_t>(all / tasks_, 1, of_the_job("SLURM_CPUS_PER_TASK")));
    const std::int64_t cpus =
        flags_.has("overcommit") || job_.contains("SLURM_OVERCOMMIT") ? 1 : tasks_ * each;
    if (size_.gpus_per_task == 0 && size_.devices.empty())
      size_.gpus_per_task = whole_in(job_["SLURM_GPUS_PER_TASK"]).value_or(0);
    const Words all_gpus = split(job_["SLURM_JOB_GPUS"], ',');
    const std::int64_t gpus = std::max(size_.devices["gpus"], size_.gpus_per_task * tasks_);
    if (cpus > all || gpus > std::ssize(all_gpus))
      throw Failure(fmt::format(
          "Unable to create step for job {}: it needs {} CPUs and {} GPUs, and the job has {} and {}",
          job_["SLURM_JOB_ID"], cpus, gpus, all, all_gpus.size()));
    if (flags_.has("overlap") || is_nested()) {
      if (!is_nested()) gpus_.assign(all_gpus.begin(), all_gpus.begin() + gpus);
      return;
    }
    lock_some(locks_, gate_byte, 1, 1);
    lock_some(locks_, first_cpu_byte, all, cpus);
    for (const std::size_t place : lock_some(locks_, first_gpu_byte, std::ssize(all_gpus), gpus))
      gpus_.push_back(all_gpus[place]);
    os::unlock_byte(locks_, gate_byte);
  }

  [[nodiscard]] Variables variables_of_step(off_t id) const {
    Variables variables = exported(flags_.value("export").value_or("ALL"), os::all_variables());
    variables.try_emplace("PATH", job_.at("PATH"));
    for (const auto& [name, value] : job_) {
      if (name.ends_with("_VISIBLE_DEVICES")) variables.try_emplace(name, value);
    }
    for (const char* name : {"SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS",
                             "SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"})
      variables[name] = std::to_string(tasks_);
    variables["SLURM_STEP_ID"] = variables["SLURM_STEPID"] = std::to_string(id);
    variables["SLURM_STEP_NODELIST"] = variables["SLURM_JOB_NODELIST"];
    variables["SLURM_STEP_NUM_NODES"] = "1";
    std::string& all = variables["SLURM_GTIDS"] = "0";
    for (std::int64_t task = 1; task < tasks_; ++task) all += fmt::format(",{}", task);
    if (size_.cpus_per_task) variables["SLURM_CPUS_PER_TASK"] = std::to_string(*size_.cpus_per_task);
    if (flags_.has("open-mode")) variables["SLURM_OPEN_MODE"] = open_mode_of(flags_);
    if (!gpus_.empty()) variables["SLURM_STEP_GPUS"] = fmt::to_string(fmt::join(gpus_, ","));
    return variables;
  }

  void give_gpus(std::int64_t task, Variables& variables) const {
    if (gpus_.empty()) return;
    const std::span<const std::string> all = gpus_;
    const auto each = static_cast<std::size_t>(size_.gpus_per_task);
    const std::string own = fmt::to_string(
        fmt::join(each > 0 ? all.subspan(static_cast<std::size_t>(task) * each, each) : all, ","));
    variables["CUDA_VISIBLE_DEVICES"] = own;
    if (variables.contains("HIP_VISIBLE_DEVICES")) variables["HIP_VISIBLE_DEVICES"] = own;
  }

  // Tasks whose files have the same name share one, which is so emptied only once.
  int file_for(const std::optional<std::string>& pattern, const Variables& variables, int otherwise) {
    if (!pattern || is_named(*pattern, "all")) return otherwise;
    os::Descriptor& file = files_[file_named(*pattern, variables)];
    if (!file) file = open_output(*pattern, variables);
    return file.get();
  }

  // Only the first task gets this process's standard input.
  void start_tasks(off_t id) {
    if (const std::optional<std::string> folder = flags_.value("chdir");
        folder && ::chdir(folder->c_str()) != 0)
      os::throw_errno("cannot enter " + *folder);
    os::Command command{flags_.words(), variables_of_step(id)};
    const std::string input = flags_.value("input").value_or("all");
    for (std::int64_t task = 0; task < tasks_; ++task) {
      command.variables["SLURM_PROCID"] = command.variables["SLURM_LOCALID"] = std::to_string(task);
      give_gpus(task, command.variables);
      const bool is_a_file = input != "all" && input != "none" && input != "0";
      const os::Descriptor source =
          os::open_file(is_a_file ? file_named(input, command.variables) : "/dev/null", O_RDONLY);
      const int output = file_for(flags_.value("output"), command.variables, STDOUT_FILENO);
      const int error = file_for(flags_.value("error"), command.variables,
                                 output == STDOUT_FILENO ? STDERR_FILENO : output);
      command.streams = {task == 0 && !is_a_file && input != "none" ? STDIN_FILENO : source.get(), output,
                         error};
      std::array<os::Descriptor, 3> pipes;
      for (std::size_t stream = 1; flags_.has("label") && stream < pipes.size(); ++stream) {
        Labelled& labelled = labelled_.emplace_back(Labelled{
            command.streams.at(stream), fmt::format("{:>{}}: ", task, std::to_string(tasks_ - 1).size())});
        pipes.at(stream) = pipes_.add([&labelled](std::string_view bytes) { labelled.take(bytes); });
        command.streams.at(stream) = pipes.at(stream).get();
      }
      running_[os::start(command)] = task;
    }
  }

  // A signal from the worker, the runner or a terminal has reached the tasks already.
  void pass_on(int signal, pid_t sender) const {
    if (const std::optional<std::pair<int, bool>> meaning = meaning_of(signal)) {
      os::signal_descendants(meaning->first);
    } else if (signal != SIGCHLD && sender != 0 && sender != allocation_.runner &&
               sender != allocation_.supervisor) {
      os::signal_descendants(signal);
    }
  }

  void stop_for_time() {
    if (!is_out_of_time_) text::say("srun: error: *** STEP CANCELLED DUE TO TIME LIMIT ***");
    os::signal_descendants(std::exchange(is_out_of_time_, true) ? SIGKILL : SIGTERM);
    deadline_ = os::Clock::now() + kill_wait;
    code_ = std::max(code_, 1);
  }

  void reap() {
    int status = 0;
    for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      const auto task = running_.extract(ended);
      if (!task || status == 0) continue;
      code_ = std::max(code_, os::shell_code_of(status));
      pipes_.drain();
      text::say(fmt::format("srun: error: {}: task {}: {}", job_["SLURMD_NODENAME"], task.mapped(),
                            WIFSIGNALED(status)
                                ? ::strsignal(WTERMSIG(status))  // NOLINT(concurrency-mt-unsafe): one thread
                                : fmt::format("Exited with exit code {}", WEXITSTATUS(status))));
      if (flags_.value("kill-on-bad-exit").value_or("0") != "0") os::signal_descendants(SIGTERM);
    }
  }

  const Flags& flags_;
  const Allocation& allocation_;
  Size size_;
  Variables job_;
  std::int64_t tasks_;
  const os::Descriptor locks_ = os::open_file(allocation_.locks(), O_RDWR | O_CREAT | O_APPEND);
  Words gpus_;
  std::map<std::string, os::Descriptor> files_;
  std::deque<Labelled> labelled_;
  Pipes pipes_;
  std::map<pid_t, std::int64_t> running_;
  std::int64_t minutes_ = 0;
  std::optional<os::Clock::time_point> deadline_;
  bool is_out_of_time_ = false;
  int code_ = 0;
};

}  // namespace

int run_step(const Call& call, const Flags& flags, const Allocation& allocation) {
  return Step{call, flags, allocation}.run();
}

}  // namespace fairfeed::slurm
