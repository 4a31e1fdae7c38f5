#include "worker/process.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "job/codec.h"
#include "os/capped_file.h"
#include "os/descendants.h"
#include "text/display.h"
#include "text/say.h"
#include "worker/attempt.h"
#include "worker/devices.h"
#include "worker/guard.h"

namespace fairfeed::worker {
namespace {

// Writes a job's output to its log file. If a write fails, as on a full disk, the job runs on unlogged.
class Log final : public Sink {
 public:
  explicit Log(const job::Launch& launch) : file_(launch.log, launch.log_limit) {}

  [[nodiscard]] std::size_t channels() const override { return 1; }
  void append(std::size_t /*channel*/, std::string_view bytes) override {
    try {
      if (!broken_) file_.append(bytes);
    } catch (const std::system_error&) {
      broken_ = true;
    }
  }

 private:
  os::CappedFile file_;
  bool broken_ = false;
};

std::string variable_or(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): one thread
  return value != nullptr ? value : otherwise;
}

// If this process is root, sets the job to run as the named account, or as `nobody` if the name is empty.
// Returns false if this machine has no such account, or if it is another name for uid 0.
bool add_account(const std::string& name, Setting& setting) {
  if (::geteuid() != 0 || name == "root") return true;
  std::optional<os::Account> account = os::find_account(name.empty() ? "nobody" : name);
  if (!account || account->uid == 0) return false;
  setting.variables.insert(setting.variables.end(),
                           {"HOME=" + account->home, "USER=" + account->name, "LOGNAME=" + account->name,
                            "PATH=/usr/local/bin:/usr/bin:/bin", "LANG=" + variable_or("LANG", "C.UTF-8")});
  setting.account = std::move(account);
  return true;
}

os::Descriptor file_with(std::string_view bytes) {
  os::Descriptor file = os::memory_file("fairfeed-payload");
  os::write_all(file.get(), bytes);
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

class Process {
 public:
  Process(const ProcessOptions& options, slots::Connection& feeder) : options_(options), feeder_(feeder) {}

  // If an error ends this process, a shared queue's job (one with a log) counts as lost, so it is retried
  // elsewhere and eventually fails. A run stops at such an error, so its job is just requeued as interrupted.
  void run() {
    while (const std::optional<slots::JobView> job = feeder_.take()) {
      job::Launch launch;
      job::decode_slot_details(job->details, launch);
      std::optional<Log> log;
      if (launch.log.empty() && !output_) output_.emplace(options_.slots, options_.under_bars);
      Sink& sink = launch.log.empty() ? static_cast<Sink&>(*output_) : log.emplace(launch);
      try {
        const Exit exit = run_one(*job, launch, sink);
        const core::Duration runtime = feeder_.stop_clock();  // time spent writing the output is not run time
        sink.flush();
        feeder_.finish(exit.ending, exit.code, runtime);
        if (exit.ends_worker) return;
      } catch (...) {
        os::kill_descendants();
        if (!log) feeder_.finish(job::Ending::interrupted, 0, feeder_.age());
        throw;
      }
    }
  }

 private:
  Exit run_one(const slots::JobView& job, const job::Launch& launch, Sink& sink) {
    const std::optional<std::string>& account = launch.work.account;
    const os::Descriptor input = options_.program ? file_with(job.command) : os::Descriptor{};
    Setting setting{options_.program, input.get(), options_.program ? "" : launch.work.folder};
    setting.grace = launch.work.grace;
    if (account || !launch.devices.empty()) setting.variables = device_variables(launch.devices);
    if (!setting.folder.empty()) setting.variables.push_back("PWD=" + setting.folder);
    if (account)
      ::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);  // such as the right to bind a low port
    if (account && !options_.program && !add_account(*account, setting)) {
      sink.append(0, "fairfeed: this worker's machine has no account " + text::quote(*account) +
                         " to run the job as\n");
      return {job::Ending::exited, job::cannot_run};
    }
    if (feeder_.is_asked_to_stop()) return {job::Ending::interrupted};
    if (setting.account) setting.login = login_ ? &*login_ : &login_.emplace();
    return run_attempt(job, setting, feeder_, shell_, sink, signals_);
  }

  const ProcessOptions& options_;
  slots::Connection& feeder_;
  os::Signals signals_ = watch_worker_signals();
  const Shell shell_;
  std::optional<Output> output_;
  std::optional<Login> login_;
};

}  // namespace

PoolOptions pool_of(const ProcessOptions& options, std::size_t size) {
  PoolOptions pool{{"fairfeed", worker_command, "--queue=" + options.slots.string()}, size};
  if (options.program) pool.arguments.push_back("--exec=" + *options.program);
  if (options.under_bars) pool.arguments.emplace_back("--under-bars");
  if (text::says_in_json()) pool.arguments.emplace_back("--log-format=json");
  return pool;
}

// The guard is forked after connecting, so that it holds the connection too.
void run_jobs(const ProcessOptions& options) {
  slots::Connection feeder{options.slots};
  fork_under_guard();
  Process{options, feeder}.run();
}

}  // namespace fairfeed::worker
