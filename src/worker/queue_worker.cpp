#include <sys/prctl.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include <nlohmann/json.hpp>

#include "os/capped_file.h"
#include "worker/attempt.h"
#include "worker/command_worker.h"
#include "worker/devices.h"
#include "worker/guard.h"

namespace fairfeed::worker {
namespace {

// A full disk costs a job its log, and not its run.
class Log final : public Sink {
 public:
  explicit Log(const nlohmann::json& details)
      : file_(details.at("log").get<std::string>(), details.at("log_limit")) {}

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

// Root runs nothing as itself for anyone else. False if there is no such account here.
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

}  // namespace

// If it throws, its death loses the job, which then goes to another worker. It is for the machine's troubles;
// whatever is wrong with one job fails that job.
void run_shared_jobs(const std::filesystem::path& board, const std::optional<std::string>& program) {
  ::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);  // such as a server's right to a low port
  slots::Seat seat{board};
  fork_under_guard();
  os::Signals signals = watch_worker_signals();
  const Shell shell;
  std::optional<Login> login;

  while (const std::optional<slots::JobView> job = seat.take()) {
    const nlohmann::json details = nlohmann::json::parse(job->details);
    const os::Descriptor input = program ? file_with(job->command) : os::Descriptor{};
    Setting setting{program, input.get(), program ? "" : details.at("folder")};
    setting.variables = device_variables(details.at("devices"));
    if (!setting.folder.empty()) setting.variables.push_back("PWD=" + setting.folder);

    Log log{details};
    Outcome outcome{feeder::Ending::interrupted};
    if (!program && !add_account(details.at("account"), setting)) {
      log.append(0, "fairfeed: this worker's machine has no account " + details.at("account").dump() +
                        " to run the job as\n");
      outcome = {feeder::Ending::exited, feeder::cannot_run};
    } else if (!seat.is_asked_to_stop()) {
      if (setting.account) setting.login = login ? &*login : &login.emplace();
      outcome = run_attempt(*job, setting, seat, shell, log, signals);
    }
    seat.finish(outcome.ending, outcome.code, seat.age());
    if (outcome.must_exit) return;
  }
}

}  // namespace fairfeed::worker
