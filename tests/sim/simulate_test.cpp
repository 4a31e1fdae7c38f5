// The event loop, through fairfeed/simulate.h.
#include <algorithm>
#include <list>
#include <random>

#include <gmock/gmock.h>

#include "fairfeed/scheduler.h"
#include "tasks.h"

namespace fairfeed::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

Policy<Timed> on_cpus(int cpus, Backfill backfill) {
  return resource_managed(fifo(), Pool{{"cpus", cpus}}, &Timed::cpus, backfill);
}

TEST(Simulate, TasksThatOverlapShareTheTime) {
  std::vector<Timed> tasks;
  for (int i = 1; i <= 10; ++i) tasks.push_back({"ann", i * 1ms});
  for (int i = 1; i <= 10; ++i) tasks.push_back({"bob", i * 10ms});
  const Simulation result = simulated(partitioned(&Timed::user), tasks, 2);
  EXPECT_EQ(result.users.at("ann").finish, 231ms);
  EXPECT_EQ(result.users.at("bob").finish, 331ms);
}

TEST(Simulate, WhatEndsAtAnInstantIsFreeForWhatArrivesThen) {
  const Simulation result =
      simulated(on_cpus(4, {}), {{"a", 10ms, 0ms, 3}, {"b", 5ms, 10ms, 4}, {"c", 50ms, 10ms, 1}});
  EXPECT_THAT(starts_of(result), ElementsAre(0, 10, 15));
}

TEST(Simulate, AllThatArriveAtAnInstantAreSeenBeforeAPick) {
  const Policy<Timed> shortest = ordered_by(&Timed::runtime);
  EXPECT_THAT(starts_of(simulated(shortest, {{"a", 9ms, 5ms}, {"a", 2ms, 5ms}, {"a", 1ms, 0ms}}, 1)),
              ElementsAre(7, 5, 0));
}

TEST(Simulate, EasyLetsPassOnlyWhatCannotDelayTheHead) {
  const std::vector<Timed> tasks{
      {"a", 10ms, 0ms, 3}, {"b", 5ms, 1ms, 4}, {"c", 9ms, 2ms, 1}, {"d", 8ms, 2ms, 1}};
  EXPECT_THAT(starts_of(simulated(on_cpus(4, Backfill::off()), tasks)), ElementsAre(0, 10, 15, 15));
  EXPECT_THAT(starts_of(simulated(on_cpus(4, Backfill::easy()), tasks)), ElementsAre(0, 10, 15, 2));
}

TEST(Simulate, TheClockMovesOnToARatesNextToken) {
  const std::vector<Timed> tasks(3, {"a", 1ms});
  EXPECT_THAT(starts_of(simulated(rate_limited(fifo(), Rate{1, 100ms}), tasks)), ElementsAre(0, 100, 200));
}

TEST(Simulate, ATaskMayTakeNoTime) {
  const Simulation result = simulated(fifo(), {{"a", 0ms}, {"a", 0ms}, {"b", 0ms}}, 1);
  EXPECT_THAT(starts_of(result), ElementsAre(0, 0, 0));
  EXPECT_EQ(result.throughput, 0);
  EXPECT_EQ(result.utilization, 0);
  EXPECT_EQ(simulated(fifo(), {}).jobs, 0);
}

TEST(Simulate, WhatCannotRunIsListed) {
  const Simulation result = simulated(on_cpus(4, {}), {{"wide", 1ms, 0ms, 5}, {"a", 1ms, 3ms}});
  ASSERT_EQ(result.skipped.size(), 1);
  EXPECT_EQ(result.skipped[0].task, 0);
  EXPECT_THAT(result.skipped[0].why, HasSubstr("it needs 5 cpus"));
  EXPECT_EQ(result.makespan, 1ms);
  EXPECT_FALSE(result.users.contains("wide"));
}

TEST(Simulate, ASharedPoolGetsBackAllThatItLent) {
  const SharedPool pool{{"cpus", 2}};
  const Policy<Timed> policy = resource_managed(fifo(), pool, [](const Timed& task) {
    if (task.cpus == 0) throw std::runtime_error("no");
    return task.cpus;
  });
  EXPECT_THROW(simulated(policy, {{"a", 9ms}, {"a", 1ms, 1ms, 0}}), std::runtime_error);
  EXPECT_EQ(pool.available()["cpus"], 2);

  Scheduler<Timed> live{policy};
  live.put({"live"});
  const auto lease = live.next();
  const Simulation result = simulated(policy, {{"a", 1ms}, {"b", 1ms, 0ms, 2}});
  EXPECT_THAT(starts_of(result), ElementsAre(0, -1));
  EXPECT_THAT(result.skipped.at(0).why, HasSubstr("never started"));
}

TEST(Simulate, ATimeOutOfRangeIsRefused) {
  const std::list<double> tasks{1};
  for (const double seconds : {-1.0, 1e10, std::nan("")}) {
    const auto runtime = [&](double) { return std::chrono::duration<double>{seconds}; };
    EXPECT_THROW(simulate(fifo(), tasks, {.runtime = runtime}), std::invalid_argument) << seconds;
  }
  EXPECT_THROW(simulate(fifo(), tasks, {}), std::invalid_argument);
  const std::vector<Timed> ages(1'002, {"a", std::chrono::years{100}});
  EXPECT_THROW(simulated(fifo(), ages, 1), std::invalid_argument);
}

// A Scheduler on a clock that ticks every millisecond.
std::vector<std::int64_t> starts_by_ticking(const Policy<Timed>& policy, const std::vector<Timed>& tasks) {
  std::chrono::milliseconds now{};
  Scheduler<Timed> scheduler{policy, {.clock = [&] { return Clock::time_point{now}; }}};
  std::vector<std::int64_t> starts(tasks.size(), -1);
  std::multimap<std::chrono::milliseconds, Lease<Timed>> running;
  for (; std::ranges::count(starts, -1) > 0; ++now) {
    while (running.contains(now)) running.erase(running.lower_bound(now));
    for (const Timed& task : tasks) {
      if (task.arrival == now) scheduler.put(task, {.estimate = task.runtime});
    }
    while (auto lease = scheduler.next()) {
      const Timed task = lease->task();
      starts.at(std::stoul(task.team)) = now.count();
      running.emplace(now + task.runtime, std::move(*lease));
    }
  }
  return starts;
}

TEST(Simulate, AgreesWithASchedulerOnATickingClock) {
  const auto limited = [](const auto& inner, Backfill backfill) {
    return Policy<Timed>{resource_managed(inner, Pool{{"cpus", 6}}, &Timed::cpus, backfill)};
  };
  const std::vector policies{limited(fifo(), Backfill::easy()),
                             limited(drf(&Timed::user), Backfill::bounded(2)),
                             limited(fair_share(&Timed::user, {.charge = Charge::runtime}), Backfill::off()),
                             limited(partitioned(&Timed::user, rate_limited(fifo(), Rate{1, 7ms})), {})};
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 dice{seed};
    std::vector<Timed> tasks(30);
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      tasks[i] = {std::to_string(dice() % 4), 1ms * (1 + dice() % 12), 1ms * (dice() % 60),
                  static_cast<int>(1 + dice() % 6), std::to_string(i)};
    }
    const Policy<Timed>& policy = policies[seed % policies.size()];
    EXPECT_EQ(starts_of(simulated(policy, tasks)), starts_by_ticking(policy, tasks)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace fairfeed::test
