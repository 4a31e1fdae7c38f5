#include "worker/shell.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <string_view>

#include "text/display.h"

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

bool take_terminal() {
  return ::ioctl(STDOUT_FILENO, TIOCSCTTY, 0) == 0 && ::dup2(STDOUT_FILENO, STDIN_FILENO) >= 0;
}

// Applies the job's setting. The account must own the pipes to reopen them as /dev/stdout.
bool take_on(const Launch& launch) {
  const Setting& setting = launch.setting;
  if (setting.input >= 0 && ::dup2(setting.input, STDIN_FILENO) < 0) return false;
  if (setting.has_terminal && !take_terminal()) return false;
  if (setting.cgroup >= 0 && ::write(setting.cgroup, "0", 1) != 1) return false;
  if (const std::optional<os::Account>& account = setting.account) {
    if (::fchown(STDOUT_FILENO, account->uid, account->gid) != 0 ||
        ::fchown(STDERR_FILENO, account->uid, account->gid) != 0 || !setting.login->become(*account))
      return false;
  }
  if (setting.umask) ::umask(static_cast<mode_t>(*setting.umask));
  if (!setting.folder.empty() && ::chdir(setting.folder.c_str()) != 0) {
    complain(launch.no_folder);
    ::_exit(job::cannot_run);
  }
  return true;
}

// Runs in the child of vfork, so it makes only system calls unless it changes its account. The child holds
// the tripwire open until it executes the shell, so there is no instant at which the group exists unguarded.
[[noreturn]] void become_shell(const Launch& launch) {
  sigset_t none;
  sigemptyset(&none);
  const pid_t group = -::getpid();
  const bool has_group = launch.setting.has_terminal ? ::setsid() >= 0 : ::setpgid(0, 0) == 0;
  if (has_group && ::fcntl(launch.tripwire[0], F_SETOWN, group) == 0 &&
      ::fcntl(launch.tripwire[1], F_SETOWN, group) == 0 && ::dup2(launch.out, STDOUT_FILENO) >= 0 &&
      ::dup2(launch.err, STDERR_FILENO) >= 0 && ::pthread_sigmask(SIG_SETMASK, &none, nullptr) == 0 &&
      take_on(launch)) {
    ::execve("/bin/sh", launch.arguments, launch.environment);
  }
  for (const char* part : {"fairfeed: cannot start the command: ", ::strerrordesc_np(errno), "\n"})
    complain(part);
  ::_exit(job::cannot_run);
}

// Bash exports a function, such as `module`, as a variable whose name Debian's sh drops. So a command that
// only starts a program sets those again.
std::string with_functions(const Setting& setting) {
  constexpr std::string_view exec = "exec ";
  constexpr std::string_view prefix = "BASH_FUNC_";
  const std::string_view rest =
      setting.command.substr(setting.command.starts_with(exec) ? exec.size() : setting.command.size());
  const std::string_view program = rest.substr(0, rest.find(' '));
  std::string functions;
  for (auto variable = setting.variables.lower_bound(prefix);
       variable != setting.variables.end() && variable->first.starts_with(prefix); ++variable)
    functions += text::shell_word(variable->first + "=" + variable->second) + ' ';
  if (functions.empty() || program.empty() || program.find_first_of("<>=") != std::string_view::npos ||
      program.starts_with('-'))
    return std::string{setting.command};
  return "exec /usr/bin/env " + functions.append(rest);
}

// An output file is opened by a shell that is already the job's. So it can be only a file that the job could
// write, and none of this process's descriptors, and an open that blocks is stopped as any job is.
std::vector<std::string> words_for(const Setting& setting) {
  if (setting.output.empty()) return {"sh", "-c", "--", with_functions(setting)};
  const std::string redirection = setting.appends ? ">>" : ">";
  return {"sh",
          "-c",
          R"(printf 'fairfeed: the output goes to %s\n' "$1"; command exec )" + redirection +
              R"("$1" || exit 126; exec /bin/sh -c -- "$2" sh 2>&1)",
          "fairfeed",
          setting.output,
          with_functions(setting)};
}

// This uses vfork, because posix_spawn cannot arm the tripwire before the command runs. A child that changes
// its account must not share this process's memory, so that case uses fork.
pid_t spawn(const Launch& launch) {
  if (launch.setting.account) {
    const pid_t child = ::fork();
    if (child == 0) become_shell(launch);
    // The child does this too, and either may run first.
    if (child > 0 && !launch.setting.has_terminal) ::setpgid(child, child);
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
pid_t Shell::start(const Setting& setting, int out, int err) const {
  std::vector<std::string> own;
  own.reserve(setting.variables.size());
  for (const auto& [name, value] : setting.variables) own.emplace_back(name).append("=").append(value);
  std::vector<char*> environment;
  for (char** variable = environ; *variable != nullptr && !setting.account; ++variable) {
    const std::string_view name{*variable, std::strcspn(*variable, "=")};
    if (name != "FAIRFEED_TOKEN" && !setting.variables.contains(name)) environment.push_back(*variable);
  }
  for (std::string& variable : own) environment.push_back(variable.data());
  environment.push_back(nullptr);

  std::vector<std::string> words = words_for(setting);
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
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
