#include "worker/shell.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string_view>

namespace fairfeed::worker {
namespace {

constexpr std::array<std::string_view, 3> job_variables{
    "FAIRFEED_JOB_ID=", "FAIRFEED_USER=", "FAIRFEED_ATTEMPT="};
constexpr int cannot_execute = 126;  // as sh reports it

struct Launch {
  char* const* arguments;
  char* const* environment;
  int out;
  int err;
  std::array<int, 2> tripwire;
};

// Runs in the child of vfork, so it makes only system calls. The child holds the tripwire open until it
// executes the shell, so there is no instant at which the group exists unguarded.
[[noreturn]] void become_shell(const Launch& launch) {
  sigset_t none;
  sigemptyset(&none);
  const pid_t group = -::getpid();
  if (::setpgid(0, 0) == 0 && ::fcntl(launch.tripwire[0], F_SETOWN, group) == 0 &&
      ::fcntl(launch.tripwire[1], F_SETOWN, group) == 0 && ::dup2(launch.out, STDOUT_FILENO) >= 0 &&
      ::dup2(launch.err, STDERR_FILENO) >= 0 && ::pthread_sigmask(SIG_SETMASK, &none, nullptr) == 0) {
    ::execve("/bin/sh", launch.arguments, launch.environment);
  }
  ::_exit(cannot_execute);
}

// posix_spawn is as quick, but cannot arm the tripwire before the command runs.
pid_t spawn(const Launch& launch) {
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
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const auto sets = [&](std::string_view name) { return std::string_view{*variable}.starts_with(name); };
    if (std::ranges::none_of(job_variables, sets)) environment_.push_back(*variable);
  }
  environment_.resize(environment_.size() + job_variables.size() + 1);
}

pid_t Shell::start(const slots::JobView& job, int out, int err) {
  std::array values{std::string{job.id}, std::string{job.user}, std::to_string(job.attempt)};
  const std::size_t first = environment_.size() - 1 - values.size();
  for (std::size_t i = 0; i < values.size(); ++i) {
    environment_[first + i] = values.at(i).insert(0, job_variables.at(i)).data();
  }

  std::array<std::string, 4> words{"sh", "-c", "--", std::string{job.command}};
  const std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(), words[3].data(),
                                       nullptr};
  const pid_t pid =
      spawn({arguments.data(), environment_.data(), out, err, {tripwire_.read.get(), tripwire_.write.get()}});
  if (pid < 0) os::throw_errno("cannot start a job");
  return pid;
}

}  // namespace fairfeed::worker
