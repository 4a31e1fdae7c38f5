#include <algorithm>
#include <map>
#include <string>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "backlog.h"

namespace fairfeed::core {
namespace {

using Counts = std::map<std::string, int>;

TEST(FairShare, SharesOfFourAndTenLeapfrog) {
  Backlog jobs{by_user({{"A", 4}, {"B", 10}}), {"A", "B"}};
  for (int round = 0; round < 10'000; ++round) ASSERT_EQ(jobs.take(14), "ABBBABBABBBABB") << round;
}

TEST(FairShare, AWideRatioIsKept) {
  Backlog jobs{by_user({{"A", 2000}, {"B", 1}}), {"A", "B"}};
  EXPECT_EQ(jobs.count(100'000), (Counts{{"A", 99'950}, {"B", 50}}));
}

RC_GTEST_PROP(FairShare, BackloggedStreamsDifferByAtMostOneJobOfEach, ()) {
  std::map<std::string, double> shares;
  std::vector<std::string> names;
  for (int i = *rc::gen::inRange(2, 8); i > 0; --i) {
    names.push_back(std::to_string(i));
    shares[names.back()] = *rc::gen::inRange(1, 1000) * *rc::gen::element(0.001, 0.1, 1.0, 1000.0);
  }
  Backlog jobs{by_user(shares, *rc::gen::element(0, 1, 1000)), names};
  Counts sent;
  for (int step = 0; step < 500; ++step) {
    ++sent[jobs.take()];
    for (const auto& [a, share_a] : shares) {
      for (const auto& [b, share_b] : shares) {
        RC_ASSERT(sent[a] / share_a - sent[b] / share_b <= 1 / share_a + 1e-9);
      }
    }
  }
}

TEST(FairShare, ANewcomerAfterAMillionJobsIsNextAndGetsOneBurst) {
  Backlog jobs{by_user(), {"A"}};
  jobs.count(1'000'000);
  jobs.join("N");
  EXPECT_EQ(jobs.in_a_row("N"), 1'000);
  EXPECT_EQ(jobs.take(6), "NANANA");
}

TEST(FairShare, CreditIsEarnedAtASixteenthOfTheThroughput) {
  for (const auto& [before, burst] : {std::pair{5'000, 223}, {60'000, 1'000}}) {
    Backlog jobs{by_user({{"A", 4}, {"B", 10}, {"N", 10}}), {"A", "B"}};
    jobs.count(before);
    jobs.join("N");
    EXPECT_EQ(jobs.in_a_row("N"), burst);
  }
}

RC_GTEST_PROP(FairShare, NoNewcomerGetsMoreThanBurstJobsInARow, ()) {
  const int burst = *rc::gen::inRange(0, 30);
  const double share = *rc::gen::inRange(1, 20);
  Backlog jobs{by_user({{"A", share}, {"B", *rc::gen::inRange(1, 20)}, {"N", share}}, burst), {"A", "B"}};
  jobs.count(*rc::gen::inRange(0, 2'000));
  jobs.join("N");
  RC_ASSERT(jobs.in_a_row("N") <= burst);
}

TEST(FairShare, FreshNamesCannotLiveOnCredit) {
  for (const int stay : {1, 10, 1'000}) {
    Backlog jobs{by_user(), {"1", "2", "3", "4", "5", "6", "7", "8", "9"}};
    int steady = 0;
    int total = 0;
    for (int fresh = 0; total < 100'000; ++fresh) {
      const std::string name = "fresh" + std::to_string(fresh);
      jobs.join(name);
      for (int got = 0; got < stay; ++total) jobs.take() == name ? ++got : ++steady;
      jobs.leave(name);
      ASSERT_GE(steady * 10, total * 8) << "names that stay for " << stay << " jobs, after " << total;
    }
  }
}

TEST(FairShare, ALongIdleUserGetsOneBurstOfCredit) {
  Backlog jobs{by_user({}, 50), {"A", "B"}};
  jobs.count(100);
  jobs.leave("B");
  jobs.count(100'000);
  jobs.join("B");
  EXPECT_EQ(jobs.in_a_row("B"), 50);
}

TEST(FairShare, LeavingAndComingBackForgivesNothing) {
  Backlog jobs{by_user({}, 1'000, Charge::cost), {"A"}};
  jobs.join("B", Cost{100.0});
  EXPECT_EQ(jobs.take(2), "AB");
  jobs.leave("B");
  jobs.join("B");
  EXPECT_EQ(jobs.in_a_row("A"), 100);
}

TEST(FairShare, AUserWithOneJobAtATimeLeavesNoMoreThanOneBurstOfCredit) {
  Backlog jobs{by_user({}, 10)};
  const Leaf leaf = jobs.tree.open(std::vector<std::string>{"A"});
  for (std::uint64_t id = 1; id <= 10'000; ++id) {
    jobs.tree.put(leaf, {.id = id});
    jobs.tree.finish(jobs.tree.next({}).value(), {});
  }
  jobs.join("A");
  jobs.join("N");
  EXPECT_EQ(jobs.in_a_row("N"), 10);
}

TEST(FairShare, TheOrderAfterATrillionJobsIsThatOfTheFirstDay) {
  const Policy policy = by_user({{"A", 0.001}, {"B", 1'000'000}, {"C", 400'000}});
  Backlog young{policy, {"A", "B", "C"}};
  Backlog old{policy};
  const Usage trillion_jobs = Usage::ratio(Int128{1'000'000'000'000} * million, Share{0.001}.millionths());
  old.tree.restore(std::vector{Standing{.floor = trillion_jobs}});
  for (const char* name : {"A", "B", "C"}) old.join(name);
  EXPECT_EQ(old.take(20'000), young.take(20'000));
}

TEST(FairShare, ANewShareGovernsTheNextPicks) {
  Backlog jobs{by_user(), {"A", "B"}};
  EXPECT_EQ(jobs.take(4), "ABAB");
  jobs.tree.set_share("user", "B", Share{3});
  EXPECT_EQ(jobs.take(8), "ABBBABBB");
}

TEST(FairShare, CostsOfOneAndFiftyGiveFiftyJobsToOne) {
  Backlog jobs{by_user({}, 1'000, Charge::cost), {"A"}};
  jobs.join("B", Cost{50.0});
  EXPECT_EQ(jobs.count(5'100), (Counts{{"A", 5'000}, {"B", 100}}));
}

}  // namespace
}  // namespace fairfeed::core
