#include "worker/shell.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <string_view>

namespace fairfeed::worker {
namespace {

struct Launch {
  char* const* arguments;
  char* const* environment;
  int out;
  int err;
  std::array<int, 2> tripwire;
  const Setting& setting;
  std::string no_folder;  // the message to print if the folder cannot be entered
};

void complain(std::string_view text) {
  [[maybe_unused]] const ssize_t said = ::write(STDERR_FILENO, text.data(), text.size());
}

// Applies the job's input, account and folder. The account must own the pipes to reopen them as /dev/stdout.
bool take_on(const Launch& launch) {
  const Setting& setting = launch.setting;
  if (setting.input >= 0 && ::dup2(setting.input, STDIN_FILENO) < 0) return false;
  if (const std::optional<os::Account>& account = setting.account) {
    if (::fchown(STDOUT_FILENO, account->uid, account->gid) != 0 ||
        ::fchown(STDERR_FILENO, account->uid, account->gid) != 0 || !setting.login->become(*account))
      return false;
  }
  if (setting.folder.empty() || ::chdir(setting.folder.c_str()) == 0) return true;
  complain(launch.no_folder);
  ::_exit(job::cannot_run);
}

// Runs in the child of vfork, so it makes only system calls unless it changes its account. The child holds
// the tripwire open until it executes the shell, so there is no instant at which the group exists unguarded.
[[noreturn]] void become_shell(const Launch& launch) {
  sigset_t none;
  sigemptyset(&none);
  const pid_t group = -::getpid();
  if (::setpgid(0, 0) == 0 && ::fcntl(launch.tripwire[0], F_SETOWN, group) == 0 &&
      ::fcntl(launch.tripwire[1], F_SETOWN, group) == 0 && ::dup2(launch.out, STDOUT_FILENO) >= 0 &&
      ::dup2(launch.err, STDERR_FILENO) >= 0 && ::pthread_sigmask(SIG_SETMASK, &none, nullptr) == 0 &&
      take_on(launch)) {
    ::execve("/bin/sh", launch.arguments, launch.environment);
  }
  for (const char* part : {"fairfeed: cannot start the command: ", ::strerrordesc_np(errno), "\n"})
    complain(part);
  ::_exit(job::cannot_run);
}

// This uses vfork, because posix_spawn cannot arm the tripwire before the command runs. A child that changes
// its account must not share this process's memory, so that case uses fork.
pid_t spawn(const Launch& launch) {
  if (launch.setting.account) {
    const pid_t child = ::fork();
    if (child == 0) become_shell(launch);
    if (child > 0) ::setpgid(child, child);  // the child does this too; either may run first
    return child;
  }
  const pid_t pid = ::vfork();         // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (pid == 0) become_shell(launch);  // NOLINT(clang-analyzer-unix.Vfork)
  return pid;
}

}  // namespace

Shell::Shell() : tripwire_(os::make_pipe()) {
  for (const int end : {tripwire_.read.get(), tripwire_.write.get()}) {
    if (::fcntl(end, F_SETSIG, SIGKILL) != 0 || ::fcntl(end, F_SETFL, O_ASYNC) != 0) {
      os::throw_errno("cannot guard against orphans");
    }
  }
}

// FAIRFEED_TOKEN is left out of the environment, so that no job gets its worker's token.
pid_t Shell::start(const slots::JobView& job, const Setting& setting, int out, int err) const {
  std::vector<std::string> own = setting.variables;
  own.insert(own.end(), {"FAIRFEED_JOB_ID=" + std::string{job.id}, "FAIRFEED_USER=" + std::string{job.user},
                         "FAIRFEED_ATTEMPT=" + std::to_string(job.attempt)});
  std::vector<char*> environment;
  for (char** variable = environ; *variable != nullptr && !setting.account; ++variable) {
    const std::string_view name{*variable, std::strcspn(*variable, "=") + 1};
    const auto replaces = [&](const std::string& ours) { return ours.starts_with(name); };
    if (name != "FAIRFEED_TOKEN=" && std::ranges::none_of(own, replaces)) environment.push_back(*variable);
  }
  for (std::string& variable : own) environment.push_back(variable.data());
  environment.push_back(nullptr);

  std::array<std::string, 4> words{"sh", "-c", "--", setting.command.value_or(std::string{job.command})};
  const std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(), words[3].data(),
                                       nullptr};
  const pid_t pid =
      spawn({arguments.data(),
             environment.data(),
             out,
             err,
             {tripwire_.read.get(), tripwire_.write.get()},
             setting,
             setting.folder.empty() ? "" : "fairfeed: cannot enter the folder " + setting.folder + "\n"});
  if (pid < 0) os::throw_errno("cannot start a job");
  return pid;
}

}  // namespace fairfeed::worker
