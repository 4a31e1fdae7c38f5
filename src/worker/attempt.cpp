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

namespace fairfeed::worker {
namespace {

using feeder::Ending;
using os::Clock;

class Attempt {
 public:
  Attempt(const slots::JobView& job, const Setting& setting, slots::Seat& seat, Shell& shell, Sink& output,
          os::Signals& signals)
      : seat_(&seat), output_(output), signals_(signals) {
    std::array<os::Descriptor, 2> write_ends;
    for (std::size_t channel = 0; channel < output.channels(); ++channel) {
      os::Pipe pipe = os::make_pipe();
      pipes_.at(channel) = std::move(pipe.read);
      write_ends.at(channel) = std::move(pipe.write);
    }
    group_ = shell.start(job, setting, write_ends[0].get(), write_ends.at(output.channels() - 1).get());
    if (job.timeout > core::Duration::zero()) deadline_ = Clock::now() + job.timeout;
  }

  // A job is over when its shell exits. One that was told to end gets the grace for all its processes.
  Outcome run() {
    while (!status_ || (cut_short_ && deadline_ && ::kill(-group_, 0) == 0)) wait_once();
    if (::kill(-group_, SIGKILL) == 0) {
      while (::waitpid(-group_, nullptr, 0) > 0) continue;
    }
    for (std::size_t channel = 0; channel < pipes_.size(); ++channel) drain(channel);

    if (cut_short_) return {*cut_short_, 0, told_to_stop_};
    if (WIFSIGNALED(*status_)) return {Ending::signalled, WTERMSIG(*status_), told_to_stop_};
    return {Ending::exited, WEXITSTATUS(*status_), told_to_stop_};
  }

 private:
  void wait_once() {
    std::array<pollfd, 4> events{{{pipes_[0].get(), POLLIN, 0},
                                  {pipes_[1].get(), POLLIN, 0},
                                  {seat_ != nullptr ? seat_->fd() : -1, POLLIN, 0},
                                  {signals_.fd(), POLLIN, 0}}};
    os::wait_for(events, deadline_);
    for (std::size_t channel = 0; channel < pipes_.size(); ++channel) {
      const int event = events.at(channel).revents;
      if ((event & POLLIN) != 0) read_some(channel);
      if (event == POLLHUP) pipes_.at(channel).close();
    }
    if (seat_ != nullptr && events[2].revents != 0) heed(seat_->listen());
    if (events.back().revents != 0) take_signal();
    if (deadline_ && Clock::now() >= *deadline_) escalate(Ending::timed_out);
  }

  // The next feeder will run the job again, so it gets no grace.
  void heed(slots::Seat::Word word) {
    if (word == slots::Seat::Word::go_on) return;
    if (!cut_short_) escalate(Ending::interrupted);
    if (word == slots::Seat::Word::stop) return;
    seat_ = nullptr;
    escalate(Ending::interrupted);
  }

  void take_signal() {
    const bool stop = signals_.take().value_or(SIGCHLD) != SIGCHLD;
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (pid == group_) status_ = status;
    }
    told_to_stop_ = told_to_stop_ || stop;
    if (stop && !cut_short_) escalate(Ending::interrupted);
  }

  void escalate(Ending why) {
    if (cut_short_) {
      ::kill(-group_, SIGKILL);
      deadline_.reset();
    } else if (!status_) {
      cut_short_ = why;
      ::kill(-group_, SIGTERM);
      ::kill(-group_, SIGCONT);
      deadline_ = Clock::now() + limits::kill_grace;
    }
  }

  ssize_t read_some(std::size_t channel) {
    std::array<char, 65'536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): read fills it
    const ssize_t count = ::read(pipes_.at(channel).get(), buffer.data(), buffer.size());
    if (count > 0) output_.append(channel, {buffer.data(), static_cast<std::size_t>(count)});
    return count;
  }

  // Only what is there now: a daemon that left the group may hold the pipe for ever.
  void drain(std::size_t channel) {
    int pending = 0;
    if (!pipes_.at(channel) || ::ioctl(pipes_.at(channel).get(), FIONREAD, &pending) != 0) return;
    for (ssize_t left = pending; left > 0;) left -= std::max<ssize_t>(read_some(channel), 1);
  }

  slots::Seat* seat_;  // until the feeder has gone
  Sink& output_;
  os::Signals& signals_;
  std::array<os::Descriptor, 2> pipes_;
  pid_t group_ = 0;
  std::optional<Clock::time_point> deadline_;
  std::optional<Ending> cut_short_;
  std::optional<int> status_;
  bool told_to_stop_ = false;
};

}  // namespace

Outcome run_attempt(const slots::JobView& job, const Setting& setting, slots::Seat& seat, Shell& shell,
                    Sink& output, os::Signals& signals) {
  return Attempt{job, setting, seat, shell, output, signals}.run();
}

}  // namespace fairfeed::worker
