// The orders other than fair_share.
#include "jobs.h"

namespace fairfeed::test {
namespace {

TEST(OrderedBy, TheLowestKeyGoesFirstWithinAPriority) {
  Jobs jobs{ordered_by(&Job::cpus)};
  jobs.put(std::vector<Job>{{"A", 2}, {"B", -0.5}, {"C", 2}, {"D", -3}, {"E", 0}});
  jobs.put({"F", 9}, Terms{.priority = 1});
  EXPECT_THAT([&] { jobs.put({"G", std::nan("")}); }, throws_with("NaN"));
  EXPECT_EQ(jobs.take(), "FDBEAC");
}

TEST(OrderedBy, AKeyMayBeATimePoint) {
  Scheduler<Clock::time_point> deadlines{ordered_by(std::identity{})};
  deadlines.put(std::array{Clock::time_point{5s}, Clock::time_point{-1s}});
  EXPECT_EQ(deadlines.next().value().task(), Clock::time_point{-1s});
}

TEST(Partitioned, APutNeverMovesTheTurn) {
  Jobs jobs{partitioned(&Job::user)};
  for (const char* user : {"A", "B", "C"}) jobs.add(9, {user});
  std::string order;
  for (int i = 0; i < 12; ++i) {
    jobs.put({"A"});
    order += jobs.take(1);
  }
  EXPECT_EQ(order, "ABCABCABCABC");
}

TEST(Partitioned, FreshKeysStarveNoOne) {
  Jobs jobs{partitioned(&Job::user)};
  jobs.add(9, {"A"});
  std::string order;
  for (const char* fresh : {"1", "2", "3"}) {
    jobs.put({fresh});
    order += jobs.take(2);
  }
  EXPECT_EQ(order, "A1A2A3");
}

TEST(Partitioned, AFunctionGivesTheKeyTheLevelAndThePolicy) {
  const Policy<Job> one_at_a_time = resource_managed(fifo(), Pool{{"slots", 1}});
  Jobs jobs{partitioned([&](const Job& job) {
    return job.user == "U" ? Partition<Job>{"urgent", 1, one_at_a_time} : Partition<Job>{job.user};
  })};
  for (const char* user : {"A", "B", "U"}) jobs.add(2, {user});
  EXPECT_EQ(jobs.start(3), "UAB");
  jobs.end("U");
  EXPECT_EQ(jobs.start(), "UAB");
}

TEST(Partitioned, AKeyThatComesBackGetsThePolicyThatItsFunctionNowGives) {
  Jobs jobs{partitioned([](const Job& job) {
    return Partition<Job>{"key", 0, resource_managed(fifo(), Pool{{"slots", job.cpus}})};
  })};
  for (const int slots : {1, 3, 2}) {
    jobs.add(3, {"A", 1.0 * slots});
    EXPECT_EQ(std::ssize(jobs.start()), slots);
    jobs.leases.clear();
    jobs.take();
  }
}

TEST(Partitioned, APolicyThatNeverEndsIsRefused) {
  std::optional<Policy<int>> endless;
  endless = partitioned([&](int) { return Partition<int>{"again", 0, endless}; });
  Scheduler<int> tasks{*endless};
  EXPECT_THAT([&] { tasks.put(1); }, throws_with("more than 32 nodes long"));
  EXPECT_EQ(tasks.snapshot().size(), 1);
}

TEST(Drf, EachFreedSlotGoesToANewcomerUntilItHasItsThird) {
  Jobs jobs{resource_managed(drf(&Job::user), Pool{{"slots", 100}})};
  jobs.add(999, {"A"});
  jobs.add(999, {"B"});
  EXPECT_EQ(counted(jobs.start()), (Counts{{"A", 50}, {"B", 50}}));
  jobs.add(999, {"C"});
  for (int freed = 0; freed < 33; ++freed) {
    jobs.end(freed % 2 == 0 ? "A" : "B");
    ASSERT_EQ(jobs.start(), "C") << freed;
  }
  jobs.end("A");
  EXPECT_EQ(jobs.start(), "A");
}

// The example of Ghodsi et al., NSDI 2011, section 4.1, with GPUs for their gigabytes.
TEST(Drf, UsersGetEqualPartsOfWhatEachNeedsMost) {
  Jobs jobs{resource_managed(drf(&Job::user), Pool{{"cpus", 9}, {"gpus", 18}}, &Job::demand)};
  jobs.add(9, {"A", 1, 4});
  jobs.add(9, {"B", 3, 1});
  EXPECT_EQ(counted(jobs.start()), (Counts{{"A", 3}, {"B", 2}}));
  EXPECT_DOUBLE_EQ(jobs.at("A").usage, 2.0 / 3);
}

TEST(Drf, WithNoPoolItCountsRunningTasks) {
  Jobs jobs{drf(&Job::user, {.shares = {{"B", 3}}})};
  jobs.add(99, {"A"});
  jobs.add(99, {"B"});
  EXPECT_EQ(counted(jobs.start(40)), (Counts{{"A", 10}, {"B", 30}}));
}

TEST(Ranked, AProgramCanSupplyTheOrder) {
  Jobs jobs{
      ranked(&Job::user, [](const KeyState& key) noexcept { return -static_cast<double>(key.waiting); })};
  jobs.add(2, {"A"});
  jobs.add(4, {"B"});
  EXPECT_EQ(jobs.take(), "BBABAB");
}

}  // namespace
}  // namespace fairfeed::test
