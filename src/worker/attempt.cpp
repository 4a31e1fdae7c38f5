#include "worker/attempt.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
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
#include "worker/terminal.h"

namespace fairfeed::worker {
namespace {

using job::Ending;
using os::Clock;

constexpr std::chrono::milliseconds tick{200};  // between looks at a job's record and its processes

class Attempt {
 public:
  Attempt(const Setting& setting, const Bounds& bounds, const Surroundings& around)
      : feeder_(&around.feeder),
        output_(around.output),
        signals_(around.signals),
        supervision_(around.supervision),
        grace_(bounds.grace),
        requeue_on_(bounds.requeue_on),
        watch_(bounds.watched) {
    if (setting.has_terminal) terminal_.emplace(supervision_->open_keyboard());
    std::array<os::Descriptor, 2> write_ends;
    for (std::size_t channel = 0; channel < output_.channels(); ++channel) {
      os::Pipe pipe = terminal_ ? terminal_->open() : os::make_pipe();
      pipes_.at(channel) = std::move(pipe.read);
      write_ends.at(channel) = std::move(pipe.write);
    }
    shell_ = around.shell.start(setting, write_ends[0].get(), write_ends.at(output_.channels() - 1).get());
    if (bounds.timeout > core::Duration::zero()) deadline_ = Clock::now() + bounds.timeout;
  }

  // Processes that the shell leaves behind are killed when it exits. If the job was told to end, they all get
  // the grace period first.
  Exit run() {
    while (!status_ || (cut_short_ && deadline_ && !all_ended_)) wait_once();
    if (!all_ended_) kill_leftovers();
    for (std::size_t channel = 0; channel < pipes_.size(); ++channel) drain(channel);

    const std::int64_t peak = std::max(largest_process_, watch_.peak_memory());
    const Exit own = WIFSIGNALED(*status_) ? Exit{Ending::signalled, WTERMSIG(*status_), ends_worker_, peak}
                                           : Exit{Ending::exited, WEXITSTATUS(*status_), ends_worker_, peak};
    if (!cut_short_ || (was_out_of_time_ && job::asks_to_run_again(requeue_on_, own.ending, own.code)))
      return own;
    return {*cut_short_, *cut_short_ == Ending::signalled ? SIGHUP : 0, ends_worker_, peak};
  }

 private:
  using Order = slots::Connection::Order;

  void wait_once() {
    std::array<pollfd, 5> events{{{pipes_[0].get(), POLLIN, 0},
                                  {pipes_[1].get(), POLLIN, 0},
                                  {feeder_ != nullptr ? feeder_->fd() : -1, POLLIN, 0},
                                  {terminal_ ? terminal_->keyboard() : -1, POLLIN, 0},
                                  {signals_.fd(), POLLIN, 0}}};
    os::wait_for(events, std::min(deadline_.value_or(next_tick_), next_tick_));
    for (std::size_t channel = 0; channel < pipes_.size(); ++channel) {
      const int event = events.at(channel).revents;
      const bool has_read = (event & POLLIN) != 0 && read_some(channel) > 0;
      if ((event & POLLHUP) != 0 && !has_read) pipes_.at(channel).close();
    }
    if (feeder_ != nullptr && events[2].revents != 0) heed(feeder_->listen());
    if (terminal_) terminal_->pass_on_keys();
    if (events.back().revents != 0) take_signal();
    const Clock::time_point now = Clock::now();
    if (deadline_ && now >= *deadline_) escalate(Ending::timed_out);
    if (now >= next_tick_) look_around();
  }

  void look_around() {
    next_tick_ = Clock::now() + tick;
    if (const auto stop = supervision_ != nullptr ? supervision_->look_for_orders() : std::nullopt)
      heed(*stop == job::Stop::soon ? Order::stop_soon : Order::stop);
    if (supervision_ != nullptr) pass_on_signals();
    if (terminal_ && terminal_->is_deserted() && !cut_short_) escalate(Ending::signalled);
    if (watch_.look() || status_) return;
    if (!cut_short_) cut_short_ = Ending::out_of_memory;
    escalate(Ending::out_of_memory);
  }

  // A signal for the first process alone is queued, so that a wrapper can tell that it should pass it on.
  void pass_on_signals() {
    for (const auto& [number, is_for_all] : supervision_->take_signals()) {
      if (is_for_all) os::signal_descendants(number);
      if (!is_for_all && !status_) ::sigqueue(shell_, number, {});
    }
  }

  // If the feeder has gone, a job with no record is killed with no grace period, because the next feeder will
  // run it again.
  void heed(Order order) {
    if (order == Order::feeder_gone) feeder_ = nullptr;
    if (order == Order::go_on || (order == Order::feeder_gone && supervision_ != nullptr)) return;
    if (!cut_short_) escalate(Ending::interrupted);
    if (order == Order::stop_soon) shorten_grace();
    if (order == Order::feeder_gone) escalate(Ending::interrupted);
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
    if (signal == leave_signal) return;
    // A machine that shuts down signals the job too, which may have died of that already.
    if (!cut_short_ && status_.value_or(0) != 0) cut_short_ = Ending::interrupted;
    if (!cut_short_) escalate(Ending::interrupted);
    shorten_grace();
  }

  void shorten_grace() {
    if (cut_short_ && deadline_) deadline_ = std::min(*deadline_, Clock::now() + limits::kill_grace);
  }

  void reap() {
    int status = 0;
    rusage used{};
    pid_t pid = 0;
    while ((pid = ::wait4(-1, &status, WNOHANG, &used)) > 0) {
      if (pid == shell_) status_ = status;
      largest_process_ = std::max<std::int64_t>(largest_process_, used.ru_maxrss * 1'024);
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
      // A server times a job from its lease, so its order to stop may come just before the deadline here.
      was_out_of_time_ = deadline_ && Clock::now() + limits::kill_grace >= *deadline_;
      watch_.let_run();
      os::signal_descendants(terminal_ ? SIGHUP : SIGTERM);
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
    for (int reads = 0; terminal_ && pipes_.at(channel) && reads < 64 && read_some(channel) > 0;) ++reads;
    if (terminal_ || !pipes_.at(channel) || ::ioctl(pipes_.at(channel).get(), FIONREAD, &pending) != 0)
      return;
    for (ssize_t left = pending; left > 0;) left -= std::max<ssize_t>(read_some(channel), 1);
  }

  slots::Connection* feeder_;  // null once the feeder has gone
  Sink& output_;
  os::Signals& signals_;
  job::Supervision* supervision_;
  core::Duration grace_;
  int requeue_on_;
  Watch watch_;
  std::optional<Terminal> terminal_;
  Clock::time_point next_tick_ = Clock::now() + tick;
  std::int64_t largest_process_ = 0;  // the peak memory of any one that has been reaped
  std::array<os::Descriptor, 2> pipes_;
  pid_t shell_ = 0;
  std::optional<Clock::time_point> deadline_;
  std::optional<Ending> cut_short_;
  std::optional<int> status_;
  bool all_ended_ = false;
  bool was_out_of_time_ = false;  // when it was cut short
  bool ends_worker_ = false;
};

}  // namespace

Exit run_attempt(const Setting& setting, const Bounds& bounds, const Surroundings& surroundings) {
  os::set_blocked(abort_signal, true);
  const Exit exit = Attempt{setting, bounds, surroundings}.run();
  os::set_blocked(abort_signal, false);
  return exit;
}

os::Signals watch_worker_signals() {
  os::Signals signals{{SIGCHLD, SIGTERM, SIGINT, abort_signal, leave_signal}};
  for (const int signal : {abort_signal, leave_signal})
    os::set_blocked(signal, false);  // between jobs, these just end the process
  return signals;
}

}  // namespace fairfeed::worker
