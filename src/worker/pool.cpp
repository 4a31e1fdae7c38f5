#include "worker/pool.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "os/descriptor.h"
#include "os/signals.h"

namespace fairfeed::worker {

Pool::Pool(PoolOptions options) : options_(std::move(options)) {}

Pool::~Pool() {
  if (options_.parting_signal != options_.kill_signal && !is_killed_) {
    stop(options_.parting_signal);
    return;
  }
  kill();
  for (const pid_t pid : workers_) ::waitpid(pid, nullptr, 0);
}

void Pool::grow() {
  if (!is_short() || os::Clock::now() < grow_from_) return;
  std::vector<char*> arguments;
  arguments.reserve(options_.arguments.size() + 1);
  for (std::string& word : options_.arguments) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const os::Descriptor nothing = os::open_file("/dev/null", O_RDONLY);
  const pid_t parent = ::getpid();

  const pid_t pid = ::fork();
  if (pid < 0) os::throw_errno("cannot start a worker");
  if (pid > 0) return workers_.push_back(pid);

  os::reset_signals();
  if (options_.open_files) ::setrlimit(RLIMIT_NOFILE, &*options_.open_files);
  if (::prctl(PR_SET_PDEATHSIG, options_.parting_signal) == 0 && ::getppid() == parent && ::setsid() >= 0 &&
      ::dup2(nothing.get(), STDIN_FILENO) >= 0 &&
      (!options_.output_to_stderr || ::dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)) {
    ::closefrom(STDERR_FILENO + 1);
    ::execv("/proc/self/exe", arguments.data());  // this very build, even if the file has been replaced
  }
  ::_exit(1);
}

bool Pool::reap() {
  bool well = true;
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    if (WIFSTOPPED(status)) {
      if (std::ranges::count(workers_, pid) > 0) ::kill(pid, SIGCONT);
    } else if (std::erase(workers_, pid) > 0 && WIFEXITED(status) && WEXITSTATUS(status) != 0) {
      well = false;
      grow_from_ = os::Clock::now() + std::chrono::seconds{1};
    }
  }
  return well;
}

void Pool::stop(int signal) {
  stopped_ = true;
  for (const pid_t pid : workers_) ::kill(pid, signal);
}

void Pool::kill() {
  is_killed_ = true;
  stop(options_.kill_signal);
  stop(SIGCONT);
}

}  // namespace fairfeed::worker
