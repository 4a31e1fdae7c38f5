// The figures, on cases worked by hand and against a slow count.
#include <random>
#include <set>

#include <gmock/gmock.h>

#include "sim/tuning.h"
#include "tasks.h"

namespace fairfeed::test {
namespace {

using namespace std::chrono_literals;

TEST(Figures, OfACaseWorkedByHand) {
  // They run at 10-30 s, 30-35 s and 35-65 s, after waits of 0, 18 s and 15 s.
  const Simulation result =
      simulated(resource_managed(fifo(), Pool{{"cpus", 4}}, &Timed::cpus, Backfill::off()),
                {{"ann", 20s, 10s, 4}, {"bob", 5s, 12s, 2}, {"ann", 30s, 20s, 3}});
  EXPECT_EQ(result.jobs, 3);
  EXPECT_EQ(result.finish, 65s);
  EXPECT_EQ(result.makespan, 55s);
  EXPECT_DOUBLE_EQ(result.throughput, 3 / 55.0);
  EXPECT_DOUBLE_EQ(result.mean_wait.count(), 11);
  EXPECT_EQ(result.median_wait, 15s);
  EXPECT_EQ(result.p99_wait, 18s);
  EXPECT_DOUBLE_EQ(result.mean_bounded_slowdown, (1 + 23 / 10.0 + 45 / 30.0) / 3);
  EXPECT_DOUBLE_EQ(result.utilization, (4 * 20 + 2 * 5 + 3 * 30) / (4 * 55.0));

  // Only bob's job started while both waited: half the machine for 5 s.
  const UserFigures& bob = result.users.at("bob");
  EXPECT_DOUBLE_EQ(bob.throughput, 1 / 23.0);
  EXPECT_DOUBLE_EQ(bob.service.count(), 2.5);
  EXPECT_DOUBLE_EQ(bob.entitlement.count(), 1.25);
  EXPECT_DOUBLE_EQ(result.users.at("ann").service.count(), 0);
  EXPECT_DOUBLE_EQ(result.fairness, 0.5);
}

TEST(Figures, APercentileIsAWaitThatSomeJobHad) {
  const Simulation result = simulated(fifo(), std::vector<Timed>(200, {"a", 1s}), 1);
  EXPECT_EQ(result.median_wait, 99s);
  EXPECT_EQ(result.p99_wait, 197s);
  EXPECT_EQ(result.max_wait, 199s);
}

TEST(Figures, UtilizationIsOfTheBusiestLimitOrElseOfThePeak) {
  const std::vector<Timed> tasks{{"a", 10s, 0s, 6}, {"b", 5s, 0s, 2}};
  const Policy<Timed> eight = resource_managed(fifo(), Pool{{"cpus", 8}}, &Timed::cpus);
  EXPECT_DOUBLE_EQ(simulated(eight, tasks, 4).utilization, 70 / 80.0);
  EXPECT_DOUBLE_EQ(simulated(eight, tasks, 1).utilization, 1);
  EXPECT_DOUBLE_EQ(simulated(fifo(), tasks).utilization, 15 / 20.0);
  EXPECT_DOUBLE_EQ(simulated(partitioned(&Timed::user, eight), tasks).utilization, 70 / 80.0);
}

TEST(Figures, EntitlementFollowsThePolicysSharesAtEachLevel) {
  std::vector<Timed> tasks;
  for (const auto& [team, user] : {std::pair{"x", "ann"}, {"x", "bob"}, {"y", "cy"}})
    tasks.insert(tasks.end(), 600, {.user = user, .runtime = 1s, .team = team});
  const Simulation teams = simulated(
      fair_share(&Timed::team, {.shares = {{"x", 3}}}, fair_share(&Timed::user, {.shares = {{"bob", 2}}})),
      tasks, 1);
  for (const auto& [user, figures] : teams.users)
    EXPECT_NEAR(figures.service / figures.entitlement, 1, 0.01) << user;
  EXPECT_GT(teams.fairness, 0.999);

  EXPECT_GT(simulated(partitioned(&Timed::user), tasks, 1).fairness, 0.999);
  EXPECT_LT(simulated(partitioned(&Timed::user), tasks, 1, {{"ann", 10}}).fairness, 0.5);
  EXPECT_LT(simulated(fifo(), tasks, 1).fairness, 0.6);
}

// Service and entitlement by user, from the definition.
std::map<std::string, std::pair<double, double>> counted_slowly(const std::vector<Timed>& tasks,
                                                                const Simulation& result,
                                                                std::map<std::string, double> shares) {
  std::map<std::string, std::pair<double, double>> totals;
  for (auto run = result.runs.begin(); run != result.runs.end(); ++run) {
    std::set<std::string> backlogged;
    for (auto later = run; later != result.runs.end(); ++later) {
      const Timed& task = tasks[later->task];
      if (task.arrival <= run->start && task.arrival < later->start) backlogged.insert(task.user);
    }
    const Timed& task = tasks[run->task];
    if (backlogged.size() < 2 || !backlogged.contains(task.user)) continue;
    const double work = std::chrono::duration<double>{task.runtime}.count() * task.cpus / 8;
    double sum = 0;
    for (const std::string& user : backlogged) sum += shares[user];
    totals[task.user].first += work;
    for (const std::string& user : backlogged) totals[user].second += work * shares[user] / sum;
  }
  return totals;
}

TEST(Figures, ServiceAndEntitlementAgreeWithASlowCount) {
  const std::map<std::string, double> shares{{"0", 1}, {"1", 2.5}, {"2", 0.1}, {"3", 40}};
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 dice{seed};
    std::vector<Timed> tasks(60);
    for (Timed& task : tasks)
      task = {std::to_string(dice() % 4), 1s * (dice() % 9), 1s * (dice() % 150),
              static_cast<int>(1 + dice() % 8)};
    const Policy<Timed> inner =
        seed % 2 == 0 ? Policy<Timed>{fifo()} : fair_share(&Timed::user, {.shares = shares});
    const Simulation result =
        simulated(resource_managed(inner, Pool{{"cpus", 8}}, &Timed::cpus), tasks, 0, shares);
    auto expected = counted_slowly(tasks, result, shares);
    for (const auto& [user, figures] : result.users) {
      EXPECT_NEAR(figures.service.count(), expected[user].first, 1e-6) << "seed " << seed;
      EXPECT_NEAR(figures.entitlement.count(), expected[user].second, 1e-6) << "seed " << seed;
    }
  }
}

TEST(Split, IsByArrivalAndDealsOutAnInstantUserByUser) {
  std::vector<sim::Job> jobs;
  jobs.reserve(20);
  for (std::uint32_t i = 0; i < 20; ++i) jobs.push_back({0s, 1s, i % 2, i});
  const auto [earlier, later] = sim::split(jobs, 2, 0.5);
  EXPECT_EQ(std::ranges::count(earlier, 0U, &sim::Job::user), 5);
  EXPECT_EQ(std::ranges::count(later, 1U, &sim::Job::user), 5);

  for (sim::Job& job : jobs) job.arrival = 1s * job.source;
  const sim::Split by_time = sim::split(jobs, 2, 0.7);
  ASSERT_EQ(by_time.earlier.size(), 14);
  EXPECT_EQ(by_time.earlier.back().arrival, 13s);
  EXPECT_EQ(by_time.later.front().arrival, 14s);
}

}  // namespace
}  // namespace fairfeed::test
