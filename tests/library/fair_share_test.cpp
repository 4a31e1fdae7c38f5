#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "jobs.h"

namespace fairfeed::test {
namespace {

/// Users who never run out of tasks.
class Backlog : public Jobs {
 public:
  Backlog(const Policy<Job>& policy, const std::vector<std::string>& users) : Jobs(policy) {
    for (const std::string& user : users) join({user});
  }
  Backlog(const FairShareOptions& options, const std::vector<std::string>& users)
      : Backlog(fair_share(&Job::user, options), users) {}

  void join(const Job& job) {
    queued_[job.user] = {put(job, Terms{.cost = job.cpus}), put(job, Terms{.cost = job.cpus})};
  }

  void leave(const std::string& user) {
    for (const Id id : queued_.at(user)) remove(id);
    queued_.erase(user);
  }

  Lease<Job> start_one() {
    Lease<Job> lease = next().value();
    std::array<Id, 2>& ids = queued_.at(lease.task().user);
    ids = {ids[1], put(lease.task(), Terms{.cost = lease.task().cpus})};
    return lease;
  }

  std::string run(int count) {
    std::string order;
    for (int i = 0; i < count; ++i) order += start_one().task().user;
    return order;
  }

  /// Runs tasks up to and including the first that is not the user's.
  int in_a_row(const std::string& user) {
    int count = 0;
    while (run(1) == user) ++count;
    return count;
  }

 private:
  std::map<std::string, std::array<Id, 2>> queued_;
};

TEST(FairShare, SharesOfFourAndTenLeapfrog) {
  Backlog jobs{{.shares = {{"A", 4}, {"B", 10}}}, {"A", "B"}};
  for (int round = 0; round < 10'000; ++round) ASSERT_EQ(jobs.run(14), "ABBBABBABBBABB") << round;
}

TEST(FairShare, AWideRatioIsKept) {
  Backlog jobs{{.shares = {{"A", 2000}}}, {"A", "B"}};
  EXPECT_EQ(counted(jobs.run(100'000)), (Counts{{"A", 99'950}, {"B", 50}}));
}

RC_GTEST_PROP(FairShare, BackloggedUsersDifferByAtMostOneTaskOfEach, ()) {
  std::map<std::string, double> shares;
  std::vector<std::string> users;
  for (int i = *rc::gen::inRange(2, 8); i > 0; --i) {
    users.push_back(std::to_string(i));
    shares[users.back()] = *rc::gen::inRange(1, 1000) * *rc::gen::element(0.001, 0.1, 1.0, 1000.0);
  }
  Backlog jobs{{.shares = shares, .burst = *rc::gen::element(0, 1, 1000)}, users};
  Counts sent;
  for (int step = 0; step < 500; ++step) {
    ++sent[jobs.run(1)];
    for (const auto& [a, share_a] : shares) {
      for (const auto& [b, share_b] : shares) {
        if (sent[a] / share_a - sent[b] / share_b > 1 / share_a + 1e-9) RC_FAIL(a + " leads by too much");
      }
    }
  }
}

TEST(FairShare, ANewcomerAfterAMillionTasksIsNextAndGetsOneBurst) {
  Backlog jobs{FairShareOptions{}, {"A"}};
  jobs.run(1'000'000);
  jobs.join({"N"});
  EXPECT_EQ(jobs.in_a_row("N"), 1'000);
  EXPECT_EQ(jobs.run(6), "NANANA");
}

TEST(FairShare, CreditIsEarnedAtASixteenthOfTheThroughput) {
  for (const auto& [before, burst] : {std::pair{5'000, 223}, {60'000, 1'000}}) {
    Backlog jobs{{.shares = {{"A", 4}, {"B", 10}, {"N", 10}}}, {"A", "B"}};
    jobs.run(before);
    jobs.join({"N"});
    EXPECT_EQ(jobs.in_a_row("N"), burst);
  }
}

RC_GTEST_PROP(FairShare, NoNewcomerGetsMoreThanBurstTasksInARow, ()) {
  const int burst = *rc::gen::inRange(0, 30);
  const double share = *rc::gen::inRange(1, 20);
  Backlog jobs{{.shares = {{"A", share}, {"B", *rc::gen::inRange(1, 20)}, {"N", share}}, .burst = burst},
               {"A", "B"}};
  jobs.run(*rc::gen::inRange(0, 2'000));
  jobs.join({"N"});
  RC_ASSERT(jobs.in_a_row("N") <= burst);
}

TEST(FairShare, FreshNamesCannotLiveOnCredit) {
  for (const int stay : {1, 10, 1'000}) {
    Backlog jobs{FairShareOptions{}, {"1", "2", "3", "4", "5", "6", "7", "8", "9"}};
    int steady = 0;
    int total = 0;
    for (int fresh = 0; total < 100'000; ++fresh) {
      const std::string name = "fresh" + std::to_string(fresh);
      jobs.join({name});
      for (int got = 0; got < stay; ++total) jobs.run(1) == name ? ++got : ++steady;
      jobs.leave(name);
      ASSERT_GE(steady * 10, total * 8) << "names that stay for " << stay << " tasks, after " << total;
    }
  }
}

TEST(FairShare, AUserWhoWasLongIdleOrPausedGetsOneBurstOfCredit) {
  Backlog jobs{{.burst = 50}, {"A", "B"}};
  jobs.run(100);
  jobs.leave("B");
  jobs.run(50'000);
  jobs.join({"B"});
  EXPECT_EQ(jobs.in_a_row("B"), 50);
  jobs.pause("B");
  jobs.run(50'000);
  jobs.resume("B");
  EXPECT_EQ(jobs.in_a_row("B"), 50);
}

TEST(FairShare, LeavingAndComingBackForgivesNothing) {
  Backlog jobs{{.charge = Charge::cost}, {"A"}};
  jobs.join({"B", 100});
  EXPECT_EQ(jobs.run(2), "AB");
  jobs.leave("B");
  jobs.join({"B"});
  EXPECT_EQ(jobs.in_a_row("A"), 100);
}

TEST(FairShare, AUserWithOneTaskAtATimeLeavesNoMoreThanOneBurstOfCredit) {
  Backlog jobs{{.burst = 10}, {}};
  for (int i = 0; i < 10'000; ++i) {
    jobs.put({"A"});
    jobs.take();
  }
  jobs.join({"A"});
  jobs.join({"N"});
  EXPECT_EQ(jobs.in_a_row("N"), 10);
}

TEST(FairShare, ANewShareGovernsTheNextPicksOfALongBacklog) {
  Scheduler<char> tasks{fair_share(std::identity{})};
  for (int i = 0; i < 1'000'000; ++i) tasks.put(i < 10 ? 'A' : 'B');
  std::string order;
  for (int i = 0; i < 12; ++i) {
    if (i == 4) tasks.set_share("B", 3);
    order += tasks.next().value().task();
  }
  EXPECT_EQ(order, "ABABABBBABBB");
}

TEST(FairShare, ARaisedShareActsAtOnceThoughAJobAtTheOldOneWentFarAhead) {
  for (const bool stays_busy : {true, false}) {
    Scheduler<char> tasks{fair_share(std::identity{}, {.shares = {{"A", 1'000'000}}})};
    for (int i = 0; i < 3'000; ++i) tasks.put('A');
    for (int i = 0; i < (stays_busy ? 3'000 : 1); ++i) tasks.put('B');
    for (int i = 0; i < 10; ++i) ASSERT_TRUE(tasks.next());
    tasks.set_share("B", 1'000'000);
    for (int i = 0; i < 3'000; ++i) tasks.put('B');
    int of_b = 0;
    for (int i = 0; i < 1'500; ++i) of_b += static_cast<int>(tasks.next().value().task() == 'B');
    EXPECT_NEAR(of_b, 750, 2) << stays_busy;
  }
}

TEST(FairShare, CostsOfOneAndFiftyGiveFiftyTasksToOne) {
  Backlog jobs{{.charge = Charge::cost}, {"A"}};
  jobs.join({"B", 50});
  EXPECT_EQ(counted(jobs.run(5'100)), (Counts{{"A", 5'000}, {"B", 100}}));
}

TEST(FairShare, TeamsShareFirstAndTheirUsersShareTheTeamsPart) {
  Backlog jobs{fair_share(&Job::team, {.shares = {{"physics", 3}}}, fair_share(&Job::user)), {"D"}};
  for (const char* user : {"A", "B", "C"}) jobs.join({.user = user, .team = "physics"});
  EXPECT_EQ(counted(jobs.run(400)), (Counts{{"A", 100}, {"B", 100}, {"C", 100}, {"D", 100}}));
  jobs.set_share({"physics", "A"}, 4);
  EXPECT_EQ(counted(jobs.run(800)), (Counts{{"A", 400}, {"B", 100}, {"C", 100}, {"D", 200}}));
}

TEST(FairShare, EqualUsersGetEqualWorkerTimeWhateverTheirTasksTake) {
  const std::map<std::string, Clock::duration> takes{{"A", 10ms}, {"B", 200ms}};
  for (const std::size_t workers : {1U, 2U, 16U}) {
    Backlog jobs{{.charge = Charge::runtime}, {"A", "B"}};
    std::multimap<Clock::time_point, Lease<Job>> running;
    std::map<std::string, std::chrono::duration<double>> used;
    while (jobs.now < Clock::time_point{20s}) {
      while (running.size() < workers) {
        Lease<Job> lease = jobs.start_one();
        const Clock::time_point end = jobs.now + takes.at(lease.task().user);
        running.emplace(end, std::move(lease));
      }
      jobs.now = running.begin()->first;
      const std::string user = running.extract(running.begin()).mapped().task().user;
      used[user] += takes.at(user);
    }
    EXPECT_NEAR(used["A"] / used["B"], 1.0, 0.05) << workers << " workers";
  }
}

TEST(FairShare, ATaskIsChargedWhileItOverruns) {
  Backlog jobs{{.charge = Charge::runtime}, {"hog", "B"}};
  const Lease<Job> hog = jobs.start_one();
  for (int second = 0; second < 60; ++second, jobs.now += 100ms) {
    const Lease<Job> lease = jobs.start_one();
    ASSERT_EQ(lease.task().user, "B") << "the hog took the second worker too";
    jobs.now += 900ms;
  }
}

TEST(FairShare, ATasksOwnEstimateIsChargedAndThenSettled) {
  Jobs jobs{fair_share(&Job::user, {.charge = Charge::runtime})};
  jobs.add(2, {"A"}, {.estimate = 30s});
  jobs.start(1);
  EXPECT_EQ(jobs.at("A").usage, 30);
  jobs.now += 2s;
  jobs.end("A");
  EXPECT_EQ(jobs.at("A").usage, 2);
}

TEST(FairShare, WorkIsTimeByTheLargestFractionOfTheRootsPool) {
  Jobs jobs{resource_managed(fair_share(&Job::user, {.charge = Charge::work}),
                             Pool{{"cpus", 10}, {"gpus", 2}}, &Job::demand)};
  jobs.add(1, {"A", 2, 1}, {.estimate = 1h});
  jobs.add(1, {"B", 1, 0}, {.estimate = 1s});
  jobs.add(9, {"A", 10});
  jobs.add(9, {"B", 10});
  EXPECT_EQ(jobs.start(), "AB");
  jobs.set_limit({}, {{"gpus", 1}});
  jobs.now += 40s;
  jobs.leases.clear();
  EXPECT_NEAR(jobs.at("A").usage, 20, 1e-6) << "it is refunded at the size at which it was charged";
  EXPECT_NEAR(jobs.at("B").usage, 4, 1e-6);
}

}  // namespace
}  // namespace fairfeed::test
