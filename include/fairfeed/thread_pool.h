// Threads that run functions in the order of a policy.
//
//   ThreadPool pool{8};
//   std::future<int> answer = pool.submit("ann", [] { return 42; });
#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "fairfeed/controls.h"
#include "fairfeed/detail/staged.h"
#include "fairfeed/lease.h"
#include "fairfeed/policy.h"

namespace fairfeed {

/// What the future of a function throws if the function was shed, expired or was cancelled.
class Dropped : public std::runtime_error {
 public:
  explicit Dropped(Drop why)
      : runtime_error(why == Drop::shed      ? "the task was shed from a full queue"
                      : why == Drop::expired ? "the task's deadline passed before it could start"
                                             : "the task was cancelled"),
        why_(why) {}
  [[nodiscard]] Drop why() const { return why_; }

 private:
  Drop why_;
};

/// A function that has been queued: its future, and the id by which to cancel it.
template <class Result>
struct Submission {
  std::uint64_t id = 0;
  std::future<Result> future;
};

/// Whether a ThreadPool keeps a copy of each label, which its `set_policy` needs. To have that for a label
/// type of your own, specialize this as true. A copy must own all that the policy reads of it.
template <class Label>
inline constexpr bool keep_labels =
    std::same_as<Label, std::string> || std::is_arithmetic_v<Label> || std::is_enum_v<Label>;

/// A thread-safe pool of threads. Each function is submitted with a `Label`, which the policy's functions
/// read as their task.
template <class Label = std::string>
class ThreadPool : public Controls {
 public:
  /// Makes a pool in which each label is a user, and all users get equal thread time. A newly active user
  /// goes next, and may run up to ten functions before it takes turns.
  explicit ThreadPool(std::size_t threads)
      : ThreadPool(threads, fair_share(std::identity{}, {.charge = Charge::runtime, .burst = 10})) {}

  /// Makes a pool that follows `policy`. Throws std::invalid_argument if `threads` is 0.
  ThreadPool(std::size_t threads, const Policy<Label>& policy)
      : Controls({rule_of(policy),
                  std::make_unique<detail::TaskTypeOf<Work>>(),
                  {},
                  true,
                  [](void* work, Drop why) { static_cast<Work*>(work)->run(why); },
                  {},
                  true}) {
    if (threads == 0) throw std::invalid_argument("a thread pool needs at least one thread");
    while (threads_.size() < threads)
      threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  }

  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  /// Runs the queued functions, and then joins the threads. A function that is blocked indefinitely, as by a
  /// pause, is dropped, and its future gets std::future_errc::broken_promise. The destructor does wait for a
  /// shared pool, since others may free or enlarge that.
  ~ThreadPool() {
    engine().drain(true);
    for (std::jthread& thread : threads_) thread.join();
  }

  /// Queues `function`, and returns a future for its result or exception. Throws Refused if the policy does
  /// not accept it.
  template <std::invocable Function>
  std::future<std::invoke_result_t<Function&>> submit(const Label& label, Function function,
                                                      const Terms& terms = {}) {
    return submit_cancellable(label, std::move(function), terms).future;
  }

  /// Works like `submit`, and also returns an id for `cancel`.
  template <std::invocable Function>
  Submission<std::invoke_result_t<Function&>> submit_cancellable(const Label& label, Function function,
                                                                 const Terms& terms = {}) {
    using Result = std::invoke_result_t<Function&>;
    std::packaged_task<Result(std::optional<Drop>)> task{
        [function = std::move(function)](std::optional<Drop> why) mutable -> Result {
          if (why) throw Dropped(*why);
          return std::invoke(function);
        }};
    Submission<Result> submission{0, task.get_future()};
    Work work{Run{std::move(task)}};
    if constexpr (keep_labels<Label>) work.label.emplace(label);
    {
      const detail::ReportingLock lock{engine()};
      detail::Staged<Work> staged{engine(), std::addressof(label), std::move(work), terms};
      submission.id = staged.id();
      staged.commit();
    }
    if (terms.deadline != Clock::time_point::max()) set_alarm(terms.deadline);
    return submission;
  }

  /// Cancels a function that has not started, so that its future throws Dropped. Returns false if it is not
  /// queued.
  bool cancel(std::uint64_t id) {
    const detail::ReportingLock lock{engine()};
    detail::Slot* slot = engine().find(detail::refer_to<Work>(id));
    if (slot != nullptr) engine().drop(slot, Drop::cancelled);
    return slot != nullptr;
  }

  /// Cancels every function that is queued at or below the node, and returns how many there were.
  std::size_t cancel_all(const Path& path) {
    const detail::ReportingLock lock{engine()};
    const std::vector<detail::Slot*> slots = engine().waiting_at(path);
    for (detail::Slot* slot : slots) engine().drop(slot, Drop::cancelled);
    return slots.size();
  }

  /// Replaces the policy, as a scheduler's `set_policy` does. The new one reads the running functions' labels
  /// too.
  void set_policy(const Policy<Label>& policy) requires keep_labels<Label> {
    engine().set_policy(rule_of(policy), [&](detail::Slot* slot) -> const void* {
      return std::addressof(static_cast<Work*>(engine().task_in(slot))->label.value());
    });
  }

 private:
  using Run = std::packaged_task<void(std::optional<Drop>)>;
  struct Work {
    Run run;
    std::optional<std::conditional_t<keep_labels<Label>, Label, bool>> label{};
  };

  void serve(const std::stop_token& stop) {
    while (detail::Slot* slot = engine().next(stop, std::nullopt)) {
      Lease<Work> lease{engine(), slot};
      lease.task().run(std::nullopt);
      lease.task().run = {};  // what the function owns may call the pool as it is destroyed
      lease.close();          // before the label is destroyed, as `set_policy` may read it until then
    }
  }

  // All the threads may be busy when a deadline passes, so one more starts with the first deadline.
  void set_alarm(Clock::time_point time) {
    const std::lock_guard lock{alarm_mutex_};
    if (!alarm_.joinable())
      alarm_ = std::jthread{[this](const std::stop_token& stop) { keep_deadlines(stop); }};
    if (time >= alarm_time_) return;
    alarm_time_ = time;
    alarm_moved_.notify_one();
  }

  void keep_deadlines(const std::stop_token& stop) {
    std::unique_lock lock{alarm_mutex_};
    while (!stop.stop_requested()) {
      const Clock::time_point until = std::min(alarm_time_, Clock::now() + std::chrono::hours{1});
      if (alarm_moved_.wait_until(lock, stop, until, [&] { return alarm_time_ < until; })) continue;
      alarm_time_ = Clock::time_point::max();
      lock.unlock();
      engine().drop_expired();
      const std::optional<Clock::time_point> next = engine().next_deadline();
      lock.lock();
      alarm_time_ = std::min(alarm_time_, next.value_or(alarm_time_));
    }
  }

  std::mutex alarm_mutex_;
  std::condition_variable_any alarm_moved_;
  Clock::time_point alarm_time_ = Clock::time_point::max();
  std::jthread alarm_;
  std::vector<std::jthread> threads_;
};

template <class Make>
ThreadPool(std::size_t, detail::Recipe<Make>) -> ThreadPool<std::string>;

}  // namespace fairfeed
