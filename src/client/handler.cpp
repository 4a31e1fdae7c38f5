#include "client/handler.h"

#include <cassert>

#include <nlohmann/json.hpp>

namespace fairfeed::client {

Queue::Lease lease_of(job::Launch launch) {
  job::Work& work = launch.work;
  return {std::stoll(launch.id),
          std::move(launch.lease),
          launch.attempt,
          std::move(work.user),
          std::move(work.command),
          {work.labels.begin(), work.labels.end()},
          std::move(launch.devices),
          work.timeout,
          {},
          std::move(work.handler)};
}

std::string reason_from(const std::string& message) {
  using nlohmann::json;
  return json::parse(
      json(message.substr(0, 1'000).c_str()).dump(-1, ' ', false, json::error_handler_t::replace));
}

void HandlerExecutor::serve(const std::function<void(const Queue::Lease&)>& handle) {
  for (std::unique_lock lock{mutex_};;) {
    changed_.wait(lock, [&] { return next_ || is_closed_; });
    if (is_closed_) return;
    job::Outcome outcome{job_, next_.value().attempt};
    Queue::Lease lease = lease_of(std::exchange(next_, {}).value());
    lease.stop = stop_.get_token();
    lock.unlock();
    try {
      handle(lease);
    } catch (const std::exception& error) {
      outcome.code = 1;
      outcome.reason = reason_from(error.what());
    }
    lock.lock();
    if (lease.stop.stop_requested()) outcome = {outcome.job, outcome.attempt, job::Ending::interrupted};
    if (os::Clock::now() >= deadline_) outcome = {outcome.job, outcome.attempt, job::Ending::timed_out};
    outcomes_.push_back(std::move(outcome));
    bell_.ring();
  }
}

void HandlerExecutor::close() {
  interrupt(job_, job::Stop::soon);
  const std::scoped_lock lock{mutex_};
  is_closed_ = true;
  changed_.notify_one();
}

void HandlerExecutor::start(std::span<job::Launch> launches) {
  if (launches.empty()) return;
  const std::scoped_lock lock{mutex_};
  assert(launches.size() == 1 && !is_running_);
  const core::Duration timeout = launches[0].work.timeout;
  deadline_ = timeout > core::Duration::zero() ? os::Clock::now() + timeout : os::Clock::time_point::max();
  job_ = launches[0].job;
  is_running_ = true;
  stop_ = {};
  next_ = std::move(launches[0]);
  changed_.notify_one();
}

// This must not hold the mutex, because `request_stop` runs the program's own stop callbacks.
void HandlerExecutor::interrupt(job::JobId job, job::Stop /*how*/) {
  if (is_running_ && job == job_) stop_.request_stop();
}

std::vector<job::Outcome> HandlerExecutor::collect() {
  if (os::Clock::now() >= deadline_) interrupt(job_, job::Stop::soon);
  const std::scoped_lock lock{mutex_};
  if (!outcomes_.empty()) is_running_ = false;
  return std::exchange(outcomes_, {});
}

os::Clock::time_point HandlerExecutor::before_sleep(std::vector<pollfd>& events) {
  events.push_back({bell_.fd(), POLLIN, 0});
  return is_running_ && !stop_.stop_requested() ? deadline_ : os::Clock::time_point::max();
}

}  // namespace fairfeed::client
