#include "worker/process.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "job/codec.h"
#include "os/descendants.h"
#include "os/log_file.h"
#include "text/display.h"
#include "text/say.h"
#include "worker/attempt.h"
#include "worker/cgroup.h"
#include "worker/guard.h"

namespace fairfeed::worker {
namespace {

using job::Ending;

// Writes a job's output to its log file. If a write fails, or the disk is nearly full, the job runs on
// unlogged.
class Log final : public Sink {
 public:
  explicit Log(const job::Launch& launch) : file_(launch.log), limit_(launch.log_limit) {}

  [[nodiscard]] std::size_t channels() const override { return 1; }
  void append(std::size_t /*channel*/, std::string_view bytes) override try {
    if (has_stopped_) return;
    if (size_ == 0) std::filesystem::create_directories(file_.path().parent_path());
    const os::DiskRoom room{file_.path().parent_path()};
    has_stopped_ = !room.has_above_its_reserve(bytes.size());
    const std::string kept = os::within_room(std::string{bytes}, room);
    if (!kept.empty()) file_.append(size_, kept, limit_);
    size_ += std::ssize(kept);
  } catch (const std::system_error&) {
    has_stopped_ = true;
  }

 private:
  os::LogFile file_;
  std::int64_t limit_;
  std::int64_t size_ = 0;
  bool has_stopped_ = false;
};

// If this process is root, sets the job to run as the named account, or as `nobody` if the name is empty.
// Returns false if this machine has no such account, or if it is another name for uid 0.
bool add_account(const std::string& name, Setting& setting) {
  if (::geteuid() != 0 || name == "root") return true;
  setting.account = os::find_account(name.empty() ? "nobody" : name);
  return setting.account && setting.account->uid != 0;
}

os::Descriptor file_with(std::string_view bytes) {
  os::Descriptor file = os::memory_file("fairfeed-payload");
  os::write_all(file.get(), bytes);
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

Exit refuse(Sink& sink, const std::string& cause) {
  sink.append(0, "fairfeed: " + cause + "\n");
  return {Ending::exited, job::cannot_run};
}

class Process {
 public:
  Process(const ProcessOptions& options, slots::Connection& feeder, job::Supervision* supervision)
      : options_(options), feeder_(feeder), supervision_(supervision) {}

  void run() {
    while (const std::optional<slots::JobView> job = feeder_.take()) {
      job::Launch launch{.attempt = job->attempt};
      job::decode_slot_details(job->details, launch);
      if (supervision_ != nullptr && !begin_record(launch)) return;
      if (!see_through(*job, launch)) return;
      if (supervision_ != nullptr) os::set_blocked(leave_signal, false);
    }
  }

 private:
  // If the feeder still lives once the record is written, its successor will find the record. Otherwise that
  // one may have given the job out again already, so this returns false.
  bool begin_record(const job::Launch& launch) {
    os::set_blocked(leave_signal, true);
    supervision_->begin(launch);
    if (feeder_.listen() != slots::Connection::Order::feeder_gone) return true;
    supervision_->abandon();
    return false;
  }

  // Returns whether this process may take another job. If an error ends it, a shared queue's job (one with a
  // log) counts as lost, so it is retried elsewhere and eventually fails. A run stops at such an error, so
  // its job is just requeued as interrupted.
  bool see_through(const slots::JobView& job, job::Launch& launch) {
    std::optional<Log> log;
    if (launch.log.empty() && !output_) output_.emplace(options_.slots, options_.under_bars);
    Sink& sink = launch.log.empty() ? static_cast<Sink&>(*output_) : log.emplace(launch);
    try {
      const Exit exit = run_one(job, launch, sink);
      const core::Duration runtime = feeder_.stop_clock();  // time spent writing the output is not run time
      const core::Duration cpu_time = reaped_cpu_time();
      const job::Consumption used{cpu_time - std::exchange(cpu_time_, cpu_time), exit.peak_memory};
      sink.flush();
      if (supervision_ != nullptr)
        supervision_->end({.ending = exit.ending, .code = exit.code, .runtime = runtime, .used = used});
      feeder_.report(used);
      feeder_.finish(exit.ending, exit.code, runtime);
      return !exit.ends_worker;
    } catch (...) {
      os::kill_descendants();
      if (!log) feeder_.finish(Ending::interrupted, 0, feeder_.age());
      throw;
    }
  }

  Exit run_one(const slots::JobView& job, job::Launch& launch, Sink& sink) {
    // A payload's program runs as this account, so its submitter chooses none of its variables.
    if (options_.program)
      launch.work = {.account = launch.work.account,
                     .grace = launch.work.grace,
                     .requeue_on = launch.work.requeue_on,
                     .handler = launch.work.handler};
    const job::Work& work = launch.work;
    const os::Descriptor input = options_.program ? file_with(job.command) : os::Descriptor{};
    Setting setting{options_.program ? *options_.program : job.command, input.get(), work.folder};
    if (work.account)
      ::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);  // such as the right to bind a low port
    if (work.account && !options_.program && !add_account(*work.account, setting))
      return refuse(
          sink, "this worker's machine has no account " + text::quote(*work.account) + " to run the job as");
    job::Supervision* record = supervision_ != nullptr && supervision_->has_record() ? supervision_ : nullptr;
    if (work.has_terminal && record == nullptr) return refuse(sink, "this worker cannot make a terminal");
    if (feeder_.is_asked_to_stop()) return {Ending::interrupted};

    if (setting.account) setting.login = login_ ? &*login_ : &login_.emplace();
    setting.variables = variables_of(job, launch, setting.account);
    if (launch.environment) setting.umask = launch.environment->umask;
    setting.output = output_path(work.output, setting.variables);
    setting.appends = job.attempt > 1;
    setting.has_terminal = work.has_terminal;
    return run_within_allowance(launch, setting, {job.timeout, work.grace, work.requeue_on},
                                {feeder_, shell_, sink, signals_, record});
  }

  // A shell on a terminal takes a paused command for one that its user has suspended, so it is never paused.
  Exit run_within_allowance(const job::Launch& launch, Setting& setting, Bounds bounds,
                            const Surroundings& around) {
    if (options_.cgroup.empty()) {
      if (options_.enforces) bounds.watched = {setting.has_terminal ? 0 : launch.cpus, launch.memory};
      return run_attempt(setting, bounds, around);
    }
    const JobGroup group{options_.cgroup, {launch.cpus, launch.memory}};
    if (launch.devices.contains("gpus")) group.confine_to_gpus(setting.variables);
    setting.cgroup = group.entrance();
    Exit exit = run_attempt(setting, bounds, around);
    if (exit.ending < Ending::timed_out && exit.code != 0 && group.ran_out_of_memory())
      exit = {Ending::out_of_memory, 0, exit.ends_worker, exit.peak_memory};
    return exit;
  }

  const ProcessOptions& options_;
  slots::Connection& feeder_;
  job::Supervision* supervision_;
  os::Signals signals_ = watch_worker_signals();
  const Shell shell_;
  std::optional<Output> output_;
  std::optional<Login> login_;
  core::Duration cpu_time_{};  // of the jobs so far
};

}  // namespace

PoolOptions pool_of(const ProcessOptions& options, std::size_t size) {
  PoolOptions pool{{"fairfeed", worker_command, "--queue=" + options.slots.string()}, size};
  if (options.program) pool.arguments.push_back("--exec=" + *options.program);
  if (options.under_bars) pool.arguments.emplace_back("--under-bars");
  if (!options.spool.empty()) pool.arguments.push_back("--spool=" + options.spool.string());
  if (!options.spool.empty()) pool.parting_signal = leave_signal;
  if (options.enforces) pool.arguments.emplace_back("--enforce");
  if (!options.cgroup.empty()) pool.arguments.push_back("--cgroup=" + options.cgroup.string());
  if (text::says_in_json()) pool.arguments.emplace_back("--log-format=json");
  return pool;
}

// The guard is forked last, so that it holds the connection and the spool's lock too.
void run_jobs(const ProcessOptions& options) {
  ::prctl(PR_SET_NAME, process_name);
  slots::Connection feeder{options.slots};
  std::optional<job::Supervision> supervision;
  if (!options.spool.empty()) supervision.emplace(options.spool);
  fork_under_guard();
  Process{options, feeder, supervision ? &*supervision : nullptr}.run();
}

}  // namespace fairfeed::worker
