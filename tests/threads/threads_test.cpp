// ConcurrentScheduler and ThreadPool. A missed wake-up shows as a test that never ends.
#include <algorithm>
#include <array>
#include <atomic>
#include <latch>
#include <thread>

#include <gtest/gtest.h>

#include "fairfeed/scheduler.h"

namespace fairfeed {
namespace {

using namespace std::chrono_literals;

// The pause only makes it likely that the waiter is asleep; the result is the same if it is not.
template <class Wake>
std::optional<int> next_after(ConcurrentScheduler<int>& tasks, Wake wake) {
  std::optional<int> got;
  std::jthread waiter{[&](const std::stop_token& stop) {
    if (const auto lease = tasks.next(stop)) got = lease->task();
  }};
  std::this_thread::sleep_for(5ms);
  wake(waiter);
  waiter.join();
  return got;
}

TEST(Concurrent, NextWakesForWhateverLetsATaskStart) {
  SharedPool shared{{"licences", 1}};
  ConcurrentScheduler<int> tasks{resource_managed(resource_managed(fifo(), shared), Pool{{"slots", 1}})};
  EXPECT_EQ(next_after(tasks, [&](auto&) { tasks.put(1); }), 1);

  tasks.put(std::array{2, 3, 4, 5, 6, 7, 8});
  auto lease = tasks.next();
  EXPECT_EQ(next_after(tasks, [&](auto&) { lease.reset(); }), 3);
  tasks.pause();
  EXPECT_EQ(next_after(tasks, [&](auto&) { tasks.resume(); }), 4);
  tasks.set_limit({}, {{"slots", 0}});
  EXPECT_EQ(next_after(tasks, [&](auto&) { tasks.set_limit({}, {{"slots", 1}}); }), 5);
  shared.resize({{"licences", 0}});
  EXPECT_EQ(next_after(tasks, [&](auto&) { shared.resize({{"licences", 1}}); }), 6);

  Scheduler<int> other{resource_managed(fifo(), shared)};
  other.put(0);
  lease = other.next();
  EXPECT_EQ(next_after(tasks, [&](auto&) { lease.reset(); }), 7);
}

TEST(Concurrent, NextWakesForAToken) {
  ConcurrentScheduler<int> tasks{rate_limited(fifo(), {1, 10ms})};
  tasks.put(std::array{1, 2, 3});
  for (const int expected : {1, 2, 3}) EXPECT_EQ(tasks.next().value().task(), expected);
}

TEST(Concurrent, AWaitEndsAtAStopATimeoutOrADrain) {
  ConcurrentScheduler<int> tasks;
  EXPECT_FALSE(next_after(tasks, [](std::jthread& waiter) { waiter.request_stop(); }));
  EXPECT_FALSE(tasks.next_for(1ms) || tasks.try_next());
  EXPECT_FALSE(next_after(tasks, [&](auto&) { tasks.drain(); }));
  tasks.put(1);
  EXPECT_TRUE(tasks.next_for(Clock::duration::max()));
}

TEST(Concurrent, SchedulersRacingForOnePoolRunEachTaskOnceAndNeverExceedIt) {
  constexpr int each = 5'000;
  const SharedPool pool{{"cpus", 3}};
  const auto cpus = [](int task) { return 1 + task % 3; };
  const Policy<int> policy = resource_managed(fair_share([](int task) { return task % 7; }), pool, cpus);
  std::array<ConcurrentScheduler<int>, 2> schedulers{ConcurrentScheduler{policy},
                                                     ConcurrentScheduler{policy}};
  std::vector<std::atomic<int>> runs(std::size_t{2} * each);
  std::atomic<int> in_use;
  std::vector<std::jthread> threads;
  threads.reserve(6);
  for (std::size_t thread = 0; thread < 6; ++thread) {
    threads.emplace_back([&, &tasks = schedulers.at(thread % 2)] {
      while (const auto lease = tasks.next()) {
        EXPECT_LE(in_use += cpus(lease->task()), 3);
        ++runs[static_cast<std::size_t>(lease->task())];
        in_use -= cpus(lease->task());
      }
    });
  }
  for (int task = 0; task < 2 * each; ++task) schedulers.at(task < each ? 0 : 1).put(task);
  for (ConcurrentScheduler<int>& tasks : schedulers) tasks.drain();
  threads.clear();
  EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), 2 * each);
}

TEST(Concurrent, LeasesMayCloseWhileTheirSchedulerIsDestroyed) {
  for (int round = 0; round < 50; ++round) {
    const SharedPool pool{{"slots", 4}};
    std::vector<std::jthread> threads;
    {
      ConcurrentScheduler<int> tasks{resource_managed(fifo(), pool)};
      tasks.put(std::vector<int>(9));
      while (auto lease = tasks.try_next()) threads.emplace_back([held = std::move(*lease)] {});
    }
    threads.clear();
    ASSERT_EQ(pool.available(), pool.capacity());
  }
}

TEST(ThreadPool, AFutureGetsTheResultOrTheException) {
  ThreadPool pool{2};
  EXPECT_EQ(pool.submit("ann", [kept = std::make_unique<int>(42)] { return *kept; }).get(), 42);
  EXPECT_THROW(pool.submit("bob", [] { throw std::out_of_range("no"); }).get(), std::out_of_range);
}

TEST(ThreadPool, ItFollowsItsPolicyAndRunsEverythingBeforeItEnds) {
  std::string order;
  {
    ThreadPool<char> pool{1, partitioned(std::identity{})};
    pool.pause();
    for (const char user : std::string{"AAABB"}) pool.submit(user, [&, user] { order += user; });
    pool.submit('A', [&] { pool.submit('C', [&] { order += 'C'; }); });
    pool.resume();
  }
  EXPECT_EQ(order, "ABABAC");
}

TEST(ThreadPool, AFunctionMayWaitForAnotherWhileThePoolEnds) {
  std::future<int> outer;
  {
    ThreadPool pool{2, partitioned(std::identity{})};
    outer = pool.submit("ann", [&] {
      std::this_thread::sleep_for(20ms);
      return pool.submit("ann", [] { return 7; }).get();
    });
  }
  EXPECT_EQ(outer.get(), 7);
}

TEST(ThreadPool, AllItsThreadsWork) {
  std::latch together{4};
  ThreadPool pool{4};
  std::vector<std::future<void>> all(4);
  for (std::future<void>& one : all) one = pool.submit("ann", [&] { together.arrive_and_wait(); });
  for (std::future<void>& one : all) EXPECT_NO_THROW(one.get());
}

TEST(ThreadPool, WhatIsPausedAtItsEndIsABrokenPromise) {
  std::future<void> never;
  {
    ThreadPool pool{2};
    for (const char* user : {"ann", "bob"}) {
      pool.set_rate(user, {1, 1h});
      pool.submit(user, [] {}).get();
    }
    pool.pause("ann");
    never = pool.submit("ann", [] {});
  }
  EXPECT_THROW(never.get(), std::future_error);
}

// TSan cannot see libstdc++ count the references to an exception, so the future outlasts the handler.
template <class Result>
std::optional<Drop> why_dropped(std::future<Result>& future) {
  const std::shared_future<Result> kept = future.share();
  try {
    kept.get();
    return std::nullopt;
  } catch (const Dropped& dropped) {
    return dropped.why();
  }
}

TEST(Pool, FuturesTellOfCancellingSheddingAndExpiryWhileEveryThreadIsBusy) {
  ThreadPool<std::string> pool{1, bounded(partitioned(std::identity{}), 4)};
  std::latch started{1};
  std::latch may_end{1};
  auto busy = pool.submit_cancellable("ann", [&] {
    started.count_down();
    may_end.wait();
  });
  started.wait();
  EXPECT_FALSE(pool.cancel(busy.id));

  std::future<int> distant = pool.submit("cy", [] { return 1; }, {.deadline = Clock::now() + 1h});
  std::future<int> late = pool.submit("cy", [] { return 1; }, {.deadline = Clock::now() + 5ms});
  EXPECT_EQ(why_dropped(late), Drop::expired);
  std::array<Submission<int>, 3> queued;
  for (Submission<int>& one : queued) one = pool.submit_cancellable("ann", [] { return 1; });
  std::future<int> newcomer = pool.submit("bob", [] { return 2; });
  EXPECT_EQ(why_dropped(queued[2].future), Drop::shed);
  EXPECT_TRUE(pool.cancel(queued[0].id));
  EXPECT_EQ(why_dropped(queued[0].future), Drop::cancelled);
  pool.set_policy(fair_share(std::identity{}));
  EXPECT_EQ(pool.cancel_all("ann"), 1);
  EXPECT_EQ(why_dropped(queued[1].future), Drop::cancelled);
  EXPECT_EQ(pool.counters("ann").running, 1);
  may_end.count_down();
  EXPECT_EQ(newcomer.get() + distant.get(), 3);
}

TEST(Pool, ALabelNeedNotBeCopyable) {
  struct Label {
    std::string user;
    std::vector<std::unique_ptr<int>> parts;
  };
  ThreadPool<Label> pool{1, partitioned(&Label::user)};
  EXPECT_EQ(pool.submit({"ann"}, [] { return 1; }).get(), 1);
}

TEST(Concurrent, AWaitingThreadReportsATaskThatExpires) {
  std::stop_source stop;
  ConcurrentScheduler<int> tasks{fifo(), {.on_drop = [&](int&&, Drop) { stop.request_stop(); }}};
  tasks.pause();
  tasks.put(1, {.deadline = Clock::now() + 5ms});
  EXPECT_TRUE(tasks.next_token());
  EXPECT_FALSE(tasks.next(stop.get_token()));
  EXPECT_TRUE(tasks.empty());
}

// One thread picks only when it is woken. Others end its leases, use its shared pool and replace its policy.
TEST(Concurrent, AnEventLoopMissesNoWake) {
  constexpr int count = 2'000;
  const SharedPool shared{{"licences", 2}};
  std::atomic<bool> is_woken = false;
  const auto wake = [&] {
    is_woken = true;
    is_woken.notify_one();
  };
  const Policy<int> policy =
      resource_managed(fair_share([](int task) { return task % 3; }, {.charge = Charge::cost}), shared);
  ConcurrentScheduler<int> tasks{policy, {.wake = wake, .counters = true}};
  ThreadPool<int> enders{2};
  ThreadPool<int> rival{1, policy};
  const std::jthread producer{[&] {
    for (int task = 0; task < count; ++task) {
      tasks.put(task);
      rival.submit(task, [] {});
      if (task % 100 == 0) tasks.set_policy(policy);
    }
  }};
  for (int started = 0; started < count;) {
    is_woken.wait(false);
    is_woken = false;
    for (; auto lease = tasks.try_next(); ++started)
      enders.submit(0, [own = std::move(*lease)]() mutable { own.settle(own.resources()["licences"]); });
  }
  EXPECT_EQ(tasks.counters().started, count);
}

}  // namespace
}  // namespace fairfeed
