// Replacing a policy, or one key's, and undoing a setting, while tasks wait and run.
#include <random>

#include "jobs.h"

namespace fairfeed::test {
namespace {

Policy<Job> with_cpus(const Policy<Job>& policy, double cpus) {
  return resource_managed(policy, Pool{{"cpus", cpus}}, &Job::cpus);
}

double cpus_held_by(const std::vector<Lease<Job>>& leases) {
  double cpus = 0;
  for (const Lease<Job>& lease : leases) cpus += lease.task().cpus;
  return cpus;
}

TEST(SetPolicy, TasksKeepTheirTermsAndLeasesCountAgainstTheNewLimits) {
  Jobs jobs{with_cpus(fifo(), 4)};
  jobs.add(4, {"A", 2});
  const auto urgent = jobs.put({"B"}, {.priority = -1, .deadline = jobs.now + 1s});
  EXPECT_EQ(jobs.start(), "AA");
  jobs.set_policy(with_cpus(partitioned(&Job::user), 5));
  EXPECT_TRUE(jobs.contains(urgent));
  jobs.now += 1s;
  EXPECT_EQ(jobs.start(), "");
  EXPECT_EQ(jobs.expired, "B");
  EXPECT_EQ(jobs.leases[0].resources(), (Resources{{"cpus", 2}}));
  jobs.end("A");
  EXPECT_EQ(jobs.start(), "A");
}

TEST(SetPolicy, UsageSettingsAndEmptyBucketsAreKeptHoweverOften) {
  const auto user = rate_limited(fifo(), {3, 1h});
  Jobs jobs{fair_share(&Job::user, {.charge = Charge::cost}, user)};
  jobs.add(3, {"C"});
  jobs.add(1, {"A"}, {.cost = 100});
  jobs.add(3, {"B"});
  jobs.pause("B");
  EXPECT_EQ(counted(jobs.take()), (Counts{{"A", 1}, {"C", 3}}));
  const double usage = jobs.at("A").usage;
  for (int time = 0; time < 3; ++time)
    jobs.set_policy(fair_share(&Job::user, {.charge = Charge::cost, .burst = 9}, user));
  EXPECT_EQ(jobs.at("A").usage, usage);
  jobs.add(1, {"C"});
  EXPECT_EQ(jobs.take(), "");
  jobs.add(1, {"A"});
  jobs.resume("B");
  EXPECT_EQ(jobs.take(), "BBBA");

  jobs.set_policy(fair_share(&Job::user, user));
  EXPECT_EQ(jobs.at("A").usage, 0) << "jobs cannot be compared with costs";
}

TEST(SetPolicy, ARunningTaskIsChargedOnceForItsTime) {
  Jobs jobs{fair_share(&Job::user, {.charge = Charge::runtime})};
  jobs.add(2, {"A"});
  jobs.start(1);
  jobs.now += 10s;
  jobs.set_policy(fair_share(&Job::user, {.charge = Charge::runtime}));
  jobs.now += 5s;
  jobs.end("A");
  EXPECT_NEAR(jobs.at("A").usage, 15, 1e-3);
}

TEST(SetPolicy, ARefusalChangesNothing) {
  Jobs jobs{with_cpus(partitioned(&Job::user), 4)};
  jobs.put({{"A", 3}, {"A", 1}, {"B", 4}});
  jobs.start(1);
  EXPECT_THAT([&] { jobs.set_policy(with_cpus(fifo(), 3)); }, throws_with("it needs 4 cpus"));
  jobs.end("A");
  EXPECT_EQ(jobs.take(), "BA");
}

TEST(SetPolicy, SharedPoolsGetBackExactlyWhatWasTaken) {
  SharedPool kept{{"a", 2}};
  SharedPool left{{"b", 2}};
  SharedPool fresh{{"c", 1}};
  Jobs jobs{resource_managed(resource_managed(fifo(), kept), left)};
  jobs.add(3, {"A"});
  EXPECT_EQ(jobs.start(), "AA");
  for (int time = 0; time < 2; ++time)
    jobs.set_policy(resource_managed(resource_managed(fifo(), kept), fresh));
  const auto free = [&] {
    return std::tuple{kept.available()["a"], left.available()["b"], fresh.available()["c"]};
  };
  EXPECT_EQ(free(), std::tuple(0, 0, 0));
  jobs.leases.clear();
  EXPECT_EQ(free(), std::tuple(2, 2, 1));
  EXPECT_EQ(jobs.take(), "A");
}

TEST(SetPolicy, RunningTasksKeepTheirKeysUnlessTheyAreRouted) {
  const auto own_limit = [](const Job& job) { return Partition<Job>{job.team, 0, with_cpus(fifo(), 1)}; };
  for (const RunningTasks running : {RunningTasks::keep_keys, RunningTasks::route}) {
    Jobs jobs{partitioned(&Job::user)};
    jobs.put({"A", 1, 0, "x"});
    jobs.start();
    jobs.set_policy(partitioned(own_limit), running);
    EXPECT_EQ(jobs.at(running == RunningTasks::route ? "x" : "A").running, 1);
    jobs.add(2, {"B", 1, 0, "A"});
    jobs.add(2, {"C", 1, 0, "x"});
    EXPECT_EQ(jobs.start(), running == RunningTasks::route ? "B" : "BC");
  }
}

// Whatever policy follows whatever other, no task is lost or run twice, and the limit that all share holds.
TEST(SetPolicy, AnyPolicyCanFollowAnyOther) {
  const SharedPool shared{{"licences", 4}};
  const auto special = [](const Job& job) {
    return job.user == "A" ? Partition<Job>{job.user, 0, rate_limited(partitioned(&Job::team), {500, 1s, 2})}
                           : Partition<Job>{job.user};
  };
  const std::vector<Policy<Job>> policies{
      with_cpus(fifo(), 6),
      with_cpus(bounded(fair_share(special, {.charge = Charge::cost}), 30), 6),
      with_cpus(fair_share(&Job::team, {.charge = Charge::runtime},
                           drf(&Job::user, resource_managed(fifo(), shared))),
                6),
      resource_managed(balanced(&Job::user), Pool{{"cpus", 6}}, &Job::cpus, Backfill::easy()),
      with_cpus(balanced(special, ordered_by(&Job::cpus)), 6),
      with_cpus(fair_share(&Job::user, {.shares = {{"A", 9}}, .charge = Charge::cost},
                           rate_limited(fifo(), {9'000, 1s, 9, true})),
                6)};
  for (unsigned seed = 1; seed <= 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random{seed};
    const auto below = [&](unsigned bound) { return static_cast<double>(random() % bound); };
    Jobs jobs{policies[0], true};
    std::size_t left = 0;
    for (int step = 0; step < 500 || !jobs.empty(); ++step, jobs.now += 1ms) {
      ASSERT_LT(step, 9'000);
      const Job job{{static_cast<char>('A' + random() % 4)}, 1 + below(3), 0, below(2) == 0 ? "x" : "y"};
      if (step < 500 && below(2) == 0 &&
          jobs.try_put(job, {.cost = below(9), .estimate = 1ms * (random() % 9)}))
        ++left;
      left -= jobs.start().size() + std::exchange(jobs.shed, "").size();
      ASSERT_EQ(jobs.size(), left);
      const double cpus = cpus_held_by(jobs.leases);
      ASSERT_LE(cpus, 6);
      ASSERT_EQ(jobs.at({}).held["cpus"], cpus);
      if (!jobs.leases.empty() && below(2) == 0) {
        const auto ending = jobs.leases.begin() + static_cast<std::ptrdiff_t>(random() % jobs.leases.size());
        ending->settle(below(20));
        jobs.leases.erase(ending);
      }
      if (below(15) == 0)
        jobs.set_policy(policies[random() % policies.size()],
                        below(2) == 0 ? RunningTasks::route : RunningTasks::keep_keys);
    }
    jobs.leases.clear();
    EXPECT_EQ(shared.available(), shared.capacity());
  }
}

TEST(Partitions, AKeyThatComesBackTakesItsNewPolicyAndKeepsItsUsage) {
  for (const FairShareOptions& options : {FairShareOptions{}, FairShareOptions::balanced()}) {
    const auto limit_by_gpus = [](const Job& job) {
      return Partition<Job>{job.user, 0, with_cpus(fifo(), 1 + job.gpus)};
    };
    Jobs jobs{fair_share(limit_by_gpus, options)};
    jobs.add(3, {"A"});
    EXPECT_EQ(jobs.start(), "A");
    jobs.now += 1s;
    jobs.leases.clear();
    jobs.take();
    const double usage = jobs.at("A").usage;
    jobs.add(3, {"A", 1, 1});
    EXPECT_EQ(jobs.at("A").usage, usage);
    EXPECT_EQ(jobs.start(), "AA");
  }
}

TEST(Unset, TheNodeFollowsThePolicyAgain) {
  Jobs jobs{fair_share(&Job::user, {.shares = {{"A", 2}}}, rate_limited(with_cpus(fifo(), 3), {5, 1h}))};
  jobs.add(9, {"A"});
  jobs.set_share("A", 7);
  jobs.set_limit("A", {{"cpus", 1}});
  jobs.set_rate({}, {2, 1h});
  EXPECT_EQ(jobs.start(), "A");
  jobs.unset_share("A");
  jobs.unset_limit("A");
  EXPECT_EQ(jobs.at("A").share, 2);
  EXPECT_EQ(jobs.start(), "A");
  jobs.unset_rate({});
  EXPECT_EQ(jobs.start(), "A");
  jobs.leases.clear();
  jobs.unset_rate("A");
  EXPECT_EQ(jobs.take(), "AA") << "the policy's own rate";
}

}  // namespace
}  // namespace fairfeed::test
