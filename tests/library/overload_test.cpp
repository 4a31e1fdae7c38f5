// What a server needs when more is asked of it than it can do: late costs, bounds, deadlines and counters.
#include <random>

#include "jobs.h"

namespace fairfeed::test {
namespace {

using testing::ElementsAre;

TEST(LateCost, UsersGetEqualCostWhateverTheyWereExpectedToCost) {
  for (const double estimate : {1.0, 50.0, 1'000.0}) {
    Jobs jobs{
        resource_managed(fair_share(&Job::user, {.charge = Charge::cost, .burst = 0}), Pool{{"slots", 2}})};
    const std::map<std::string, double> costs{{"A", 10}, {"B", 100}};
    for (const auto& [user, cost] : costs) jobs.add(3'000, {user}, {.cost = estimate});
    std::map<std::string, double> had;
    for (int turn = 0; turn < 2'000; ++turn) {
      jobs.start();
      Lease<Job>& oldest = jobs.leases.front();
      const double cost = costs.at(oldest.task().user);
      had[oldest.task().user] += cost;
      oldest.charge(cost / 2);
      EXPECT_EQ(oldest.cost(), estimate + cost / 2);
      oldest.settle(cost);
      jobs.leases.erase(jobs.leases.begin());
    }
    EXPECT_NEAR(had["A"] / had["B"], 1, 0.1) << "with an estimate of " << estimate;
  }
}

TEST(LateCost, ABadCostLeavesTheLeaseOpenAndAClosedLeaseTakesNone) {
  Jobs jobs{fifo()};
  jobs.add(1, {"A"});
  Lease<Job> lease = jobs.next().value();
  EXPECT_THROW(lease.settle(-1), std::invalid_argument);
  EXPECT_THROW(lease.charge(std::nan("")), std::invalid_argument);
  ASSERT_TRUE(lease.is_open());
  lease.settle(7);
  EXPECT_THAT([&] { lease.charge(1); }, throws_with<std::invalid_argument>("the lease is closed"));
  EXPECT_EQ(lease.cost(), 7);
}

TEST(LateCost, ARateOfCostGoesIntoDebtAndTakesRefunds) {
  Jobs jobs{rate_limited(fifo(), {.count = 600, .per = 1min, .counts_cost = true})};
  jobs.add(9, {"A"}, {.cost = 500});
  EXPECT_EQ(jobs.start(), "AA");
  EXPECT_EQ(jobs.next_token(), jobs.now + 40'100ms);
  jobs.leases[0].charge(100);
  EXPECT_EQ(jobs.next_token(), jobs.now + 50'100ms);
  jobs.leases[0].settle(50);
  EXPECT_EQ(jobs.start(), "A");

  jobs.set_rate({}, {1'000, 1s});
  EXPECT_EQ(jobs.start(), "") << "a rate of starts does not replace one of cost";
  jobs.leases[1].charge(1e12 - 500);
  EXPECT_LE(jobs.next_token(), jobs.now + std::chrono::years{101});
}

TEST(LateCost, ADebtIsPaidAtTheRateThatNowApplies) {
  Jobs jobs{rate_limited(fifo(), {.count = 100, .per = 1s, .counts_cost = true})};
  jobs.set_rate({}, {.count = 10, .per = 1h, .counts_cost = true});
  jobs.add(2, {"A"}, {.cost = 499});
  EXPECT_EQ(jobs.take(), "A");
  jobs.unset_rate({});
  EXPECT_EQ(jobs.next_token(), jobs.now + 4s);
}

TEST(Bounds, TheHeaviestUserIsShedAndNotTheNewcomer) {
  Jobs jobs{bounded(partitioned(&Job::user), 6)};
  jobs.add(6, {"A"});
  EXPECT_THAT([&] { jobs.put({"A"}); }, throws_with("the queue of the root is full, with 6 waiting"));
  jobs.add(3, {"B"});
  EXPECT_EQ(jobs.shed, "AAA");
  EXPECT_EQ(jobs.try_put({"B"}).cause, Refused::Cause::full);
  EXPECT_TRUE(jobs.try_put({"C"}));
  EXPECT_EQ(counted(jobs.take()).size(), 3);
}

TEST(Bounds, SharesLevelsAndPrioritiesCount) {
  Jobs shares{bounded(fair_share(&Job::user, {.shares = {{"A", 3}}}), 8)};
  shares.add(8, {"B"});
  while (shares.try_put({"A"})) continue;
  EXPECT_EQ(counted(shares.take()), (Counts{{"A", 6}, {"B", 2}}));

  const auto paying_first = [](const Job& job) { return Partition<Job>{job.user, job.user == "P" ? 1 : 0}; };
  Jobs levels{bounded(partitioned(paying_first), 3)};
  levels.put({{"P"}, {"P"}, {"F"}});
  levels.put({"P"});
  EXPECT_EQ(levels.shed, "F");

  Jobs priorities{bounded(resource_managed(fifo(), Pool{{"cpus", 9}}, &Job::cpus), 2)};
  priorities.put({"L", 2}, {.priority = -1});
  priorities.put({"M", 1});
  priorities.put({"H", 1}, {.priority = 1});
  EXPECT_FALSE(priorities.try_put({"M", 3}));
  EXPECT_EQ(priorities.shed + priorities.take(), "LHM");
}

TEST(Bounds, ALoweredShareCountsAtOnceAndALateTaskShedsNone) {
  Jobs jobs{bounded(fair_share(&Job::user), 10)};
  jobs.add(4, {"A"});
  jobs.add(6, {"B"}, {.deadline = Clock::time_point::max() - 1ns});
  EXPECT_EQ(jobs.next_token(), std::nullopt);
  jobs.set_share("A", 0.01);
  EXPECT_FALSE(jobs.try_put({"C"}, {.deadline = jobs.now}));
  jobs.put({"C"});
  EXPECT_EQ(jobs.shed, "A");
}

TEST(Bounds, ABatchShedsOthersOnlyIfAllOfItIsTaken) {
  Jobs jobs{bounded(partitioned(&Job::user), 6)};
  jobs.add(6, {"A"});
  EXPECT_THROW(jobs.put(std::vector<Job>(4, {"B"})), Refused);
  EXPECT_EQ(jobs.shed, "");
  jobs.put(std::vector<Job>(3, {"B"}));
  EXPECT_EQ(jobs.shed + jobs.take(), "AAAABABAB");
}

TEST(Bounds, TryPutGivesEveryCauseAndLeavesTheTask) {
  struct Named {
    int id;
    std::unique_ptr<int> body = std::make_unique<int>();
  };
  Scheduler<Named> tasks{bounded(fifo(), 1)};
  EXPECT_EQ(tasks.try_put({1}).id, 1);
  EXPECT_EQ(tasks.try_put({1}).cause, Refused::Cause::duplicate_id);
  Named second{2};
  EXPECT_EQ(tasks.try_put(std::move(second), {.cost = -1}).cause, Refused::Cause::bad_value);
  EXPECT_EQ(tasks.try_put(std::move(second)).cause, Refused::Cause::full);  // NOLINT(bugprone-use-after-move)
  EXPECT_NE(second.body, nullptr);  // NOLINT(bugprone-use-after-move): it was refused
}

// After each step the bounds hold, every task is accounted for, and no user lost one to a heavier user.
TEST(Bounds, TheyHoldUnderRandomUse) {
  for (unsigned seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random{seed};
    const auto user = bounded(resource_managed(fifo(), Pool{{"cpus", 3}}, &Job::cpus), 9);
    Jobs jobs{
        bounded(seed % 2 == 0 ? Policy<Job>{balanced(&Job::user, user)} : partitioned(&Job::user, user), 20),
        true};
    std::uint64_t taken = 0;
    for (int step = 0; step < 600; ++step, jobs.now += 1ms) {
      const std::string name(1, static_cast<char>('A' + random() % 7 * (random() % 2)));
      jobs.shed.clear();
      const Terms terms{.priority = static_cast<std::int64_t>(random() % 2),
                        .deadline = random() % 4 == 0 ? jobs.now + 30ms : Clock::time_point::max()};
      const bool is_taken =
          static_cast<bool>(jobs.try_put({name, 1.0 + static_cast<double>(random() % 2)}, terms));
      taken += static_cast<std::uint64_t>(is_taken);
      const std::size_t own = jobs.counters(name).waiting;
      if (!jobs.shed.empty() && jobs.shed != name) {
        ASSERT_GE(jobs.counters(jobs.shed).waiting, own);
      }
      for (char other = 'A'; !is_taken && own < 9 && other < 'H'; ++other)
        ASSERT_LE(jobs.counters(other).waiting, own + 1);
      if (random() % 3 == 0) jobs.start(1);
      if (!jobs.leases.empty() && random() % 3 == 0) jobs.leases.pop_back();

      const Counters all = jobs.counters();
      ASSERT_LE(own, 9);
      ASSERT_LE(all.waiting, 20);
      ASSERT_EQ(all.waiting + all.started + all.shed + all.expired, taken);
    }
    EXPECT_GT(jobs.counters().shed * jobs.counters().expired * jobs.counters().refused, 0);
  }
}

TEST(Deadlines, AnExpiredTaskIsReportedAndSpendsNoToken) {
  Jobs jobs{rate_limited(fifo(), {1, 10s})};
  jobs.put({"A"}, {.deadline = jobs.now + 1s});
  jobs.put({"B"}, {.deadline = jobs.now + 3s});
  jobs.put({"C"}, {.deadline = jobs.now + 9s});
  jobs.put({"D"});
  EXPECT_EQ(jobs.take(), "A");
  EXPECT_EQ(jobs.next_token(), jobs.now + 3s);
  jobs.now += 3s;
  jobs.drop_expired();
  EXPECT_EQ(jobs.expired, "B");
  jobs.now += 7s;
  EXPECT_EQ(jobs.take(), "D");
  EXPECT_EQ(jobs.expired, "BC");
  EXPECT_EQ(jobs.next_token(), std::nullopt);
}

TEST(Deadlines, TheReportMayCallTheScheduler) {
  std::optional<Scheduler<int>> tasks;
  tasks.emplace(fifo(), SchedulerOptions<int>{.on_drop = [&](int&& task, Drop) { tasks->put(task + 1); }});
  tasks->put(1, {.deadline = Clock::time_point::min()});
  EXPECT_FALSE(tasks->next());
  EXPECT_EQ(tasks->next().value().task(), 2);
}

TEST(RemoveAll, ItTakesOneKeysQueuedTasks) {
  Jobs jobs{
      partitioned(&Job::team, resource_managed(partitioned(&Job::user), Pool{{"cpus", 9}}, &Job::cpus))};
  jobs.put({{"A", 1, 0, "x"}, {"B", 2, 0, "x"}, {"A", 3, 0, "x"}, {"C", 1, 0, "y"}, {"A", 4, 0, "x"}});
  jobs.start(1);
  EXPECT_THAT(jobs.remove_all({"x", "A"}),
              ElementsAre(testing::Field(&Job::cpus, 3), testing::Field(&Job::cpus, 4)));
  EXPECT_EQ(jobs.remove_all("x").size(), 1);
  EXPECT_TRUE(jobs.remove_all("z").empty());
  EXPECT_EQ(jobs.take(), "C");
}

TEST(Counting, CountersOutlastAnIdleKeyButNotForEver) {
  Jobs jobs{partitioned(&Job::user), true};
  jobs.add(2, {"A"}, {.cost = 5});
  jobs.now += 1s;
  jobs.start(1);
  jobs.leases[0].settle(2);
  jobs.now += 2s;
  jobs.take();
  jobs.add(1, {"R"});
  jobs.start();
  const auto visit = [&](int from, int to) {
    for (int key = from; key < to; ++key, jobs.take()) jobs.put({std::to_string(key)});
  };
  visit(0, 9'000);
  const Counters ann = jobs.counters("A");
  EXPECT_EQ(std::tuple(ann.started, ann.cost, ann.total_wait, ann.longest_wait, ann.recent_wait),
            std::tuple(2, 7, 4s, 3s, 2s));
  visit(9'000, 21'000);
  EXPECT_EQ(jobs.counters("A").started, 0);
  EXPECT_EQ(jobs.counters("R").started, 1) << "it is running";
  EXPECT_EQ(jobs.counters().started, 21'003);
  EXPECT_THAT([] { static_cast<void>(Jobs{fifo()}.counters()); },
              throws_with<std::logic_error>(".counters = true"));
}

TEST(Terms, AnObjectGivenToPutIsUsedWhole) {
  Scheduler<int> tasks{fifo(),
                       {.terms = [](const int&) -> Terms { throw std::logic_error("it was asked"); }}};
  Terms terms;
  terms.cost = 1;
  tasks.put(1, terms);
  EXPECT_EQ(tasks.next().value().cost(), 1);
}

TEST(Terms, ThoseGivenToPutOverrideOnlyTheFieldsThatTheyName) {
  Scheduler<int> tasks{fifo(), {.terms = [](const int&) { return Terms{.priority = 5, .cost = 9}; }}};
  tasks.put(1, {.priority = 0});
  tasks.put(2, {.priority = 7});
  tasks.put(std::vector{3}, {.cost = 1});
  for (const auto& expected : {std::pair{2, 9.0}, {3, 1.0}, {1, 9.0}}) {
    const Lease<int> lease = tasks.next().value();
    EXPECT_EQ(std::pair(lease.task(), lease.cost()), expected);
  }
}

TEST(Waking, ALoopIsToldOnceOfWhateverMayLetATaskStart) {
  SharedPool shared{{"licences", 1}};
  int wakes = 0;
  Scheduler<int> other{resource_managed(fifo(), shared)};
  std::optional<Scheduler<int>> tasks{std::in_place, resource_managed(fifo(), shared),
                                      SchedulerOptions<int>{.wake = [&] { ++wakes; }}};
  other.put(0);
  std::optional<Lease<int>> held = other.next();
  tasks->put({1, 2, 3});
  EXPECT_EQ(wakes, 1);
  EXPECT_FALSE(tasks->next());
  held.reset();
  EXPECT_EQ(wakes, 2);
  held = tasks->next();
  EXPECT_FALSE(tasks->next());
  EXPECT_EQ(wakes, 2);
  held.reset();
  EXPECT_EQ(wakes, 3);
  held = tasks->next();
  tasks.reset();
  shared.resize({{"licences", 2}});
  EXPECT_EQ(wakes, 3) << "its scheduler is gone, though a lease is left";
}

}  // namespace
}  // namespace fairfeed::test
