#include "worker/guard.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/descendants.h"
#include "os/descriptor.h"

namespace fairfeed::worker {
namespace {

// Waits for the worker to end. Returns the guard's exit code: 0 unless the worker exited with an error.
int watch_over(pid_t worker, const sigset_t& watched) {
  for (;;) {
    const int signal = ::sigwaitinfo(&watched, nullptr);
    if (signal == abort_signal) return 0;
    if (signal == SIGTERM || signal == SIGINT || signal == leave_signal) ::kill(worker, signal);
    int status = 0;
    if (::waitpid(worker, &status, WNOHANG | WUNTRACED) != worker) continue;
    if (!WIFSTOPPED(status)) return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    ::kill(worker, SIGCONT);
  }
}

}  // namespace

void fork_under_guard() {
  sigset_t watched;
  sigemptyset(&watched);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, abort_signal, leave_signal}) sigaddset(&watched, signal);
  ::pthread_sigmask(SIG_BLOCK, &watched, nullptr);
  os::adopt_orphans();

  const pid_t guard = ::getpid();
  const pid_t worker = ::fork();
  if (worker < 0) os::throw_errno("cannot start a worker");
  if (worker == 0) {
    if (::prctl(PR_SET_PDEATHSIG, abort_signal) != 0 || ::getppid() != guard) ::_exit(0);
    return os::adopt_orphans();
  }
  ::prctl(PR_SET_NAME, "fairfeed-guard");
  const int code = watch_over(worker, watched);
  os::kill_descendants();
  ::_exit(code);
}

}  // namespace fairfeed::worker
