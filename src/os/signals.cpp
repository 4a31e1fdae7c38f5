#include "os/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

namespace fairfeed::os {

Signals::Signals(const std::vector<int>& watched) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : watched) sigaddset(&set, signal);
  fd_ = {::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch for signals"};

  sigaddset(&set, SIGPIPE);
  sigaddset(&set, SIGXFSZ);
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);

  // An ignored SIGCHLD is inherited through exec, and makes the kernel discard exit statuses.
  if (is_ignored(SIGCHLD) && std::signal(SIGCHLD, SIG_DFL) == SIG_ERR)
    throw_errno("cannot watch for children");
}

std::optional<int> Signals::take() {
  signalfd_siginfo info{};
  if (::read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  sender_ = static_cast<pid_t>(info.ssi_pid);
  was_queued_ = info.ssi_code == SI_QUEUE;
  return static_cast<int>(info.ssi_signo);
}

std::optional<int> signal_named(std::string name) {
  if (::strncasecmp(name.c_str(), "SIG", 3) == 0) name.erase(0, 3);
  for (int signal = 1; signal < NSIG; ++signal) {
    const char* known = ::sigabbrev_np(signal);
    if (name == std::to_string(signal) || (known != nullptr && ::strcasecmp(name.c_str(), known) == 0))
      return signal;
  }
  return std::nullopt;
}

bool is_ignored(int signal) {
  struct sigaction action {};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void set_blocked(int signal, bool blocked) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  ::pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, nullptr);
}

void reset_signals() {
  const struct sigaction usual {};
  for (int signal = 1; signal < NSIG; ++signal) ::sigaction(signal, &usual, nullptr);
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace fairfeed::os
