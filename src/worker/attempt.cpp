#include "worker/attempt.h"

#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <optional>
#include <utility>

#include "core/limits.h"
#include "os/descendants.h"
#include "worker/guard.h"

namespace fairfeed::worker {
namespace {

using job::Ending;
using os::Clock;

class Attempt {
 public:
  Attempt(const slots::JobView& job, const Setting& setting, slots::Connection& feeder, const Shell& shell,
          Sink& output, os::Signals& signals)
      : feeder_(&feeder), output_(output), signals_(signals), grace_(setting.grace) {
    std::array<os::Descriptor, 2> write_ends;
    for (std::size_t channel = 0; channel < output.channels(); ++channel) {
      os::Pipe pipe = os::make_pipe();
      pipes_.at(channel) = std::move(pipe.read);
      write_ends.at(channel) = std::move(pipe.write);
    }
    shell_ = shell.start(job, setting, write_ends[0].get(), write_ends.at(output.channels() - 1).get());
    if (job.timeout > core::Duration::zero()) deadline_ = Clock::now() + job.timeout;
  }

  // Processes that the shell leaves behind are killed when it exits. If the job was told to end, they all get
  // the grace period first.
  Exit run() {
    while (!status_ || (cut_short_ && deadline_ && !all_ended_)) wait_once();
    if (!all_ended_) kill_leftovers();
    for (std::size_t channel = 0; channel < pipes_.size(); ++channel) drain(channel);

    if (cut_short_) return {*cut_short_, 0, ends_worker_};
    if (WIFSIGNALED(*status_)) return {Ending::signalled, WTERMSIG(*status_), ends_worker_};
    return {Ending::exited, WEXITSTATUS(*status_), ends_worker_};
  }

 private:
  void wait_once() {
    std::array<pollfd, 4> events{{{pipes_[0].get(), POLLIN, 0},
                                  {pipes_[1].get(), POLLIN, 0},
                                  {feeder_ != nullptr ? feeder_->fd() : -1, POLLIN, 0},
                                  {signals_.fd(), POLLIN, 0}}};
    os::wait_for(events, deadline_);
    for (std::size_t channel = 0; channel < pipes_.size(); ++channel) {
      const int event = events.at(channel).revents;
      if ((event & POLLIN) != 0) read_some(channel);
      if (event == POLLHUP) pipes_.at(channel).close();
    }
    if (feeder_ != nullptr && events[2].revents != 0) heed(feeder_->listen());
    if (events.back().revents != 0) take_signal();
    if (deadline_ && Clock::now() >= *deadline_) escalate(Ending::timed_out);
  }

  // Acts on an order from the feeder. If the feeder has gone, the job is killed with no grace period, because
  // the next feeder will run it again.
  void heed(slots::Connection::Order order) {
    if (order == slots::Connection::Order::go_on) return;
    if (!cut_short_) escalate(Ending::interrupted);
    if (order == slots::Connection::Order::stop_soon) shorten_grace();
    if (order != slots::Connection::Order::feeder_gone) return;
    feeder_ = nullptr;
    escalate(Ending::interrupted);
  }

  void take_signal() {
    const int signal = signals_.take().value_or(SIGCHLD);
    if (signal == abort_signal) {
      os::kill_descendants();
      ::_exit(0);
    }
    reap();
    if (signal == SIGCHLD) return;
    ends_worker_ = true;
    if (!cut_short_) escalate(Ending::interrupted);
    shorten_grace();
  }

  void shorten_grace() {
    if (cut_short_ && deadline_) deadline_ = std::min(*deadline_, Clock::now() + limits::kill_grace);
  }

  void reap() {
    int status = 0;
    pid_t pid = 0;
    while ((pid = ::waitpid(-1, &status, WNOHANG)) > 0) {
      if (pid == shell_) status_ = status;
    }
    all_ended_ = pid < 0;
  }

  // If a child survives this, the worker exits and is replaced, since it could not tell when its next job is
  // over.
  void kill_leftovers() {
    os::kill_descendants();
    reap();
    if (all_ended_) return;
    output_.append(
        output_.channels() - 1,
        "fairfeed: this job left a process running under another account, which cannot be ended\n");
    ends_worker_ = true;
  }

  void escalate(Ending why) {
    if (cut_short_) {
      os::signal_descendants(SIGKILL);
      deadline_.reset();
    } else if (!status_) {
      cut_short_ = why;
      os::signal_descendants(SIGTERM);
      os::signal_descendants(SIGCONT);
      deadline_ = Clock::now() + grace_;
    }
  }

  ssize_t read_some(std::size_t channel) {
    std::array<char, 65'536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): read fills it
    const ssize_t count = ::read(pipes_.at(channel).get(), buffer.data(), buffer.size());
    if (count > 0) output_.append(channel, {buffer.data(), static_cast<std::size_t>(count)});
    return count;
  }

  // Reads only what is in the pipe now, since the job may have passed it to a process that keeps it open.
  void drain(std::size_t channel) {
    int pending = 0;
    if (!pipes_.at(channel) || ::ioctl(pipes_.at(channel).get(), FIONREAD, &pending) != 0) return;
    for (ssize_t left = pending; left > 0;) left -= std::max<ssize_t>(read_some(channel), 1);
  }

  slots::Connection* feeder_;  // null once the feeder has gone
  Sink& output_;
  os::Signals& signals_;
  core::Duration grace_;
  std::array<os::Descriptor, 2> pipes_;
  pid_t shell_ = 0;
  std::optional<Clock::time_point> deadline_;
  std::optional<Ending> cut_short_;
  std::optional<int> status_;
  bool all_ended_ = false;
  bool ends_worker_ = false;
};

}  // namespace

Exit run_attempt(const slots::JobView& job, const Setting& setting, slots::Connection& feeder,
                 const Shell& shell, Sink& output, os::Signals& signals) {
  os::set_blocked(abort_signal, true);
  const Exit exit = Attempt{job, setting, feeder, shell, output, signals}.run();
  os::set_blocked(abort_signal, false);
  return exit;
}

os::Signals watch_worker_signals() {
  os::Signals signals{{SIGCHLD, SIGTERM, SIGINT, abort_signal}};
  os::set_blocked(abort_signal, false);  // between jobs, this signal just ends the process
  return signals;
}

}  // namespace fairfeed::worker
