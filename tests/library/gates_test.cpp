// Limits, backfill and rates.
#include <random>

#include "jobs.h"

namespace fairfeed::test {
namespace {

template <class Inner>
Policy<Job> cluster(const Inner& inner, double cpus, double gpus, Backfill backfill = {}) {
  return resource_managed(inner, Pool{{"cpus", cpus}, {"gpus", gpus}}, &Job::demand, backfill);
}

TEST(Limit, ATaskThatCanNeverFitOrHasABadDemandIsRefusedWithTheReason) {
  Jobs jobs{cluster(partitioned(&Job::user, resource_managed(fifo(), Pool{{"cpus", 4}})), 8, 1)};
  const auto put = [&](double cpus, double gpus) { return [=, &jobs] { jobs.put({"A", cpus, gpus}); }; };
  EXPECT_THAT(put(5, 0), throws_with("it can never run: it needs 5 cpus, but the limit at \"A\" is 4"));
  EXPECT_THAT(put(1, 2), throws_with("it needs 2 gpus, but the limit at the root is 1"));
  EXPECT_THAT(put(-1, 0), throws_with("it needs -1 cpus, and a demand must be from 0 to"));
  EXPECT_THAT(put(std::nan(""), 0), throws_with("a demand must be from 0 to"));
  EXPECT_THAT([&] { jobs.put({"A"}, Terms{.cost = -1}); }, throws_with("a cost must be"));
  EXPECT_EQ(jobs.snapshot().size(), 1);

  Jobs misspelt{resource_managed(fifo(), Pool{{"cpu", 4}}, &Job::demand)};
  EXPECT_THAT([&] { misspelt.put({"A"}); }, throws_with("it needs 1 cpus, but no pool on its path has any"));
}

TEST(Limit, FractionsAndLargeAmountsAddUpExactly) {
  Jobs jobs{cluster(fifo(), 1, 1e15)};
  jobs.add(11, {"A", 0.1, 1e14});
  EXPECT_EQ(jobs.start().size(), 10);
  EXPECT_EQ(jobs.at({}).held, (Resources{{"cpus", 1}, {"gpus", 1e15}}));
}

TEST(Limit, AUserAtTheirLimitHoldsUpNoOne) {
  Jobs jobs{fair_share(&Job::user, resource_managed(fifo(), Pool{{"slots", 2}}))};
  jobs.add(10'000, {"A"});
  EXPECT_EQ(jobs.start(), "AA");
  jobs.put({"B"});
  EXPECT_EQ(jobs.start(), "B");
}

TEST(Limit, GpuJobsAndCpuJobsFillTheMachineTogether) {
  Jobs jobs{cluster(fifo(), 64, 4)};
  jobs.add(1'000, {"G", 4, 1});
  jobs.add(1'000, {"C", 16, 0});
  EXPECT_EQ(jobs.start(), "GGGGCCC");
}

TEST(Limit, OfManyUnlikeDemandsInManyResourcesTheFirstThatFitsGoes) {
  using Demand = std::array<int, 9>;
  const auto named = [](const Demand& demand) {
    Resources all;
    for (std::size_t i = 0; i < demand.size(); ++i) all.set(std::to_string(i), demand.at(i));
    return all;
  };
  Demand free{};
  free.fill(100);
  Scheduler<Demand> tasks{resource_managed(fifo(), Pool{named(free)}, named, Backfill::bounded(1'000'000))};
  std::mt19937 random{1};
  std::vector<Demand> waiting(500);
  for (Demand& demand : waiting) std::ranges::generate(demand, [&] { return random() % 50; });
  tasks.put(waiting);

  std::vector<Lease<Demand>> running;
  while (!waiting.empty()) {
    const auto first = std::ranges::find_if(
        waiting, [&](auto& demand) { return std::ranges::equal(demand, free, std::less_equal{}); });
    auto lease = tasks.next();
    ASSERT_EQ(lease.has_value(), first != waiting.end());
    if (lease) {
      ASSERT_EQ(running.emplace_back(std::move(*lease)).task(), *first);
      std::ranges::transform(free, *first, free.begin(), std::minus{});
      waiting.erase(first);
    } else {
      std::ranges::transform(free, running.front().task(), free.begin(), std::plus{});
      running.erase(running.begin());
    }
  }
}

TEST(Limit, ATaskThatAShrunkPoolCannotHoldWaitsAndBlocksNoOne) {
  Jobs jobs{cluster(fifo(), 8, 0, Backfill::off())};
  jobs.put(std::vector<Job>{{"W", 8}, {"s"}});
  jobs.set_limit({}, {{"cpus", 4}});
  EXPECT_EQ(jobs.take(), "s");
  jobs.set_limit({}, {{"cpus", 8}});
  EXPECT_EQ(jobs.take(), "W");
}

TEST(Backfill, OffKeepsStrictOrder) {
  Jobs jobs{cluster(fifo(), 4, 0, Backfill::off())};
  jobs.put(std::vector<Job>{{"a"}, {"W", 4}, {"b"}});
  EXPECT_EQ(jobs.start(), "a");
  jobs.end("a");
  EXPECT_EQ(jobs.start(), "W");
}

TEST(Backfill, ATaskThatNeedsTheWholeMachineStartsWithinTheBound) {
  const std::vector<Policy<Job>> orders{fifo(), partitioned(&Job::user), fair_share(&Job::user),
                                        drf(&Job::user)};
  for (const Policy<Job>& order : orders) {
    Jobs jobs{cluster(order, 8, 0, Backfill::bounded(10))};
    jobs.add(8, {"s"});
    jobs.start();
    jobs.put({"W", 8});
    std::string started;
    while (!started.ends_with('W') && started.size() < 99) {
      jobs.add(2, {"s"});
      jobs.end("s");
      started += jobs.start();
    }
    EXPECT_THAT(started, testing::MatchesRegex("s{10,11}W")) << "one may be ahead of it in the round";
  }
}

TEST(Backfill, WhatAnOverdueTaskDoesNotNeedStaysUsable) {
  Jobs jobs{cluster(fifo(), 8, 2, Backfill::bounded(1))};
  jobs.put(std::vector<Job>{{"a", 1, 2}, {"W", 4, 1}});
  jobs.add(9, {"s"});
  EXPECT_EQ(jobs.start(), "asss");
  jobs.end("a");
  EXPECT_EQ(jobs.start(), "Ws");
}

TEST(Backfill, AnOverdueTasksTokenIsSetAsideToo) {
  Jobs jobs{cluster(fair_share(&Job::user), 64, 4, Backfill::bounded(5))};
  jobs.set_rate("A", {1, 1s});
  jobs.add(4, {"B", 1, 1});
  jobs.start();
  const auto wide = jobs.put({"A", 1, 4});
  for (int tick = 0; tick < 40 && jobs.contains(wide); ++tick, jobs.now += 500ms) {
    jobs.put({{"A", 1, 0}, {"B", 1, 1}});
    if (jobs.at("B").running > 0) jobs.end("B");
    jobs.start();
  }
  EXPECT_FALSE(jobs.contains(wide)) << jobs.explain(wide).text;
}

TEST(Backfill, ALeadOfUsageAlsoEndsThePassing) {
  Jobs jobs{cluster(fair_share(&Job::user), 99, 0, Backfill::bounded(1'000, 3))};
  jobs.put(std::vector<Job>{{"s"}, {"W", 99}});
  jobs.add(9, {"s"});
  EXPECT_EQ(jobs.start(), "sss");
}

TEST(Backfill, AnUrgentTaskGoesBeforeALowerOneThatWaitsForResources) {
  for (const Backfill backfill :
       {Backfill::off(), Backfill::bounded(0), Backfill::bounded(1), Backfill::easy()}) {
    const auto by_level = [](const Job& job) { return Partition<Job>{job.user, job.user == "U" ? 1 : 0}; };
    for (const Policy<Job>& order : std::vector<Policy<Job>>{fifo(), partitioned(by_level)}) {
      Jobs jobs{cluster(order, 4, 0, backfill)};
      jobs.put(std::vector<Job>{{"a"}, {"W", 4}, {"b"}});
      jobs.start();
      jobs.put({"U", 4}, Terms{.priority = 1});
      jobs.leases.clear();
      EXPECT_EQ(jobs.take(2), "UW");
    }
  }
}

TEST(Backfill, EasyLetsPassOnlyWhatCannotDelayTheHead) {
  Jobs jobs{cluster(fifo(), 10, 0, Backfill::easy())};
  jobs.put({"a", 4}, Terms{.estimate = 10s});
  jobs.put({"W", 8}, Terms{.estimate = 10s});
  jobs.put({"l", 3}, Terms{.estimate = 11s});  // too long, and more than W leaves over
  jobs.put({"u", 3});                          // no estimate
  jobs.put({"e", 3}, Terms{.estimate = 10s});  // ends just in time
  jobs.add(3, {"o", 1}, {.estimate = 1h});     // two fit beside W
  EXPECT_EQ(jobs.start(), "aeoo");
  jobs.now += 10s;
  jobs.end("a");
  jobs.end("e");
  EXPECT_EQ(jobs.start(), "W");
}

TEST(SharedPool, ItServesSeveralNodesAndSchedulersAndCanBeResized) {
  SharedPool db{{"connections", 3}};
  Jobs one{partitioned(&Job::user, resource_managed(fifo(), db))};
  Jobs two{resource_managed(fifo(), db)};
  one.put(std::vector<Job>{{"A"}, {"B"}});
  two.add(9, {"C"});
  EXPECT_EQ(one.start(), "AB");
  EXPECT_EQ(two.start(), "C");
  db.resize({{"connections", 2}});
  one.end("A");
  EXPECT_EQ(two.start(), "");
  db.resize({{"connections", 4}});
  EXPECT_EQ(two.start(), "CC");
  EXPECT_THAT([&] { db.resize({{"conections", 1}}); }, throws_with<std::invalid_argument>("no resource"));
}

// Has eight, but in pieces of two.
class Fragmented final : public ResourcePool {
 public:
  [[nodiscard]] std::vector<std::string> resources() const override { return {"cpus"}; }
  [[nodiscard]] double capacity(std::string_view) const noexcept override { return 8; }
  [[nodiscard]] double available(std::string_view) const noexcept override { return 8 - used; }
  bool try_take(const Resources& demand) noexcept override {
    return demand["cpus"] <= piece && (used += demand["cpus"]) > 0;
  }
  void give_back(const Resources& demand) noexcept override { used -= demand["cpus"]; }

  double piece = 2;
  double used = 0;
};

TEST(SharedPool, AProgramsOwnPoolMayRefuseWhatItSeemsToHaveRoomFor) {
  const SharedPool older{{"licences", 9}};
  const auto pool = std::make_shared<Fragmented>();
  Jobs jobs{resource_managed(resource_managed(fifo(), older), pool, &Job::cpus)};
  jobs.put(std::vector<Job>{{"W", 3}, {"s", 2}});
  EXPECT_EQ(jobs.start(), "s");
  EXPECT_EQ(older.available()["licences"], 8);
  pool->piece = 4;
  EXPECT_EQ(jobs.start(), "W");
  jobs.leases.clear();
  EXPECT_EQ(pool->used, 0);
}

TEST(Rate, EachKeyGetsItsBurstAndThenItsRateAndTheSchedulerSaysWhenToAsk) {
  Jobs jobs{partitioned(&Job::user, rate_limited(fifo(), {3, 1s}))};
  jobs.add(9'999, {"A"});
  jobs.put({"B"});
  EXPECT_EQ(jobs.take(), "ABAA");
  EXPECT_EQ(jobs.next_token(), jobs.now + 333'334us);
  for (int i = 0; i < 3'000; ++i) {
    jobs.now = jobs.next_token().value();
    ASSERT_EQ(jobs.take(), "A");
  }
  EXPECT_EQ(jobs.now, Clock::time_point{1'000s});
}

TEST(Rate, GoingIdleRefillsNoBucket) {
  Jobs jobs{partitioned(&Job::team, partitioned(&Job::user, rate_limited(fifo(), {1, 1min})))};
  jobs.put({"A"});
  EXPECT_EQ(jobs.take(), "A");
  for (int team = 0; team < 5'000; ++team) jobs.remove(jobs.put({.user = "x", .team = std::to_string(team)}));
  const auto other = jobs.put({"B"});
  EXPECT_EQ(jobs.next_token(), std::nullopt) << "no task waits for that bucket";
  jobs.remove(other);
  jobs.put({"A"});
  EXPECT_EQ(jobs.next_token(), jobs.now + 1min);
  EXPECT_EQ(jobs.take(), "");
  jobs.now += 1min;
  EXPECT_EQ(jobs.take(), "A");
  jobs.now += 1min;
  EXPECT_EQ(jobs.snapshot().size(), 1);
}

TEST(Rate, TwoRatesOnANodeBothHold) {
  Jobs jobs{rate_limited(rate_limited(fifo(), {2, 1s}), {5, 1h})};
  jobs.add(9, {"A"});
  std::string order;
  for (int i = 0; i < 4; ++i, jobs.now += 1s) order += jobs.take() + ".";
  EXPECT_EQ(order, "AA.AA.A..");
}

}  // namespace
}  // namespace fairfeed::test
