// Threads that run functions in the order of a policy.
//
//   ThreadPool pool{8};
//   std::future<int> answer = pool.submit("ann", [] { return 42; });
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <future>
#include <memory>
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
      : Controls({rule_of(policy), std::make_unique<detail::TaskTypeOf<Work>>(), {}, true}) {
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
    std::packaged_task<std::invoke_result_t<Function&>()> task{std::move(function)};
    auto result = task.get_future();
    Work work{std::move(task)};
    const auto lock = engine().lock();
    detail::Staged<Work>{engine(), std::addressof(label), std::move(work), terms}.commit();
    return result;
  }

 private:
  using Work = std::packaged_task<void()>;

  void serve(const std::stop_token& stop) {
    while (detail::Slot* slot = engine().next(stop, std::nullopt)) Lease<Work>{engine(), slot}.task()();
  }

  std::vector<std::jthread> threads_;
};

template <class Make>
ThreadPool(std::size_t, detail::Recipe<Make>) -> ThreadPool<std::string>;

}  // namespace fairfeed
