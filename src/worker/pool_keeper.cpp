#include "worker/pool_keeper.h"

#include <csignal>

#include "core/limits.h"
#include "text/say.h"

namespace fairfeed::worker {

os::Clock::time_point PoolKeeper::before_sleep(std::vector<pollfd>& events) {
  pool_->grow();
  events.push_back({signals_.fd(), POLLIN, 0});
  return phase_ == Phase::stopping ? grace_ends_ : pool_->next_growth();
}

void PoolKeeper::after_sleep(std::span<const pollfd> events) {
  if (events[0].revents != 0) {
    while (const std::optional<int> signal = signals_.take()) heed(*signal);
  }
  if (phase_ == Phase::stopping && os::Clock::now() >= grace_ends_) phase_ = Phase::overdue;
}

void PoolKeeper::heed(int signal) {
  if (signal != SIGCHLD && manner_ == Manner::gives_back) return stop();
  if (signal == SIGCHLD) {
    if (!pool_->reap() && manner_ == Manner::stops_at_once) stop();
  } else if (signal == leave_signal) {
    phase_ = Phase::leaving;
    pool_->stop(leave_signal);
  } else if (phase_ == Phase::working) {
    first_signal_ = signal;
    phase_ = Phase::draining;
    if (manner_ == Manner::stops_at_once) stop();
    if (manner_ == Manner::drains)
      text::say(
          "fairfeed: finishing the jobs that are running; signal again to stop them, or send "
          "SIGUSR1 to leave them running");
  } else if (manner_ == Manner::stops_at_once) {
    phase_ = Phase::overdue;
  } else if (manner_ == Manner::drains ||
             signal != SIGHUP) {  // a dying server sends a SIGHUP for each of its threads
    stop();
  }
}

// The workers get the grace period to end their jobs, and one more second to write the jobs' output.
void PoolKeeper::stop() {
  if (phase_ >= Phase::stopping) return;
  phase_ = Phase::stopping;
  pool_->stop(SIGTERM);
  grace_ends_ = os::Clock::now() + limits::kill_grace + std::chrono::seconds{1};
}

}  // namespace fairfeed::worker
