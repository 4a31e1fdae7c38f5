// The promise of fair share itself: a newcomer is served within a round and cannot take over, whatever the
// others cost or are waiting for. None of these tests knows how the floor is worked out.
#include <map>
#include <random>
#include <set>

#include "library/jobs.h"

namespace fairfeed::test {
namespace {

constexpr Backfill never_overdue = Backfill::bounded(1'000'000'000);

int in_a_row(Jobs& jobs, const std::string& user) {
  int count = 0;
  while (jobs.take(1) == user) ++count;
  return count;
}

int tasks_before(Jobs& jobs, const std::string& user) {
  int count = 0;
  for (std::string next; (next = jobs.take(1)) != user && !next.empty();) ++count;
  return count;
}

Policy<Job> with_one_gpu(const Policy<Job>& policy) {
  return resource_managed(policy, Pool{{"cpus", 100}, {"gpus", 1}}, &Job::demand, never_overdue);
}

// Carl's one task waits for the GPU while Ann runs 20,000.
class BesideABlockedUser : public testing::Test {
 protected:
  BesideABlockedUser() {
    jobs.add(1, {"H", 0, 1});
    jobs.start(1);
    jobs.add(1, {"C", 1, 1});
    jobs.add(30'000, {"A"});
    jobs.take(20'000);
  }

  Jobs jobs{with_one_gpu(fair_share(&Job::user))};
};

TEST_F(BesideABlockedUser, ANewcomerGetsOneBurst) {
  jobs.add(30'000, {"B"});
  EXPECT_EQ(in_a_row(jobs, "B"), 1'000);
}

TEST_F(BesideABlockedUser, ThatUserGoesFirstAndGetsOneBurstMore) {
  jobs.add(30'000, {"C"});
  EXPECT_EQ(in_a_row(jobs, "C"), 1'001);
}

TEST(Newcomers, UsersWhoWaitForOneGpuShareItWhileAnotherFloodsTheRest) {
  Jobs jobs{with_one_gpu(fair_share(&Job::user, {.shares = {{"C", 3}}, .burst = 0}))};
  jobs.add(400, {"C", 0, 1});
  jobs.add(400, {"D", 0, 1});
  jobs.add(50'000, {"A"});
  std::string holders;
  for (int turn = 0; turn < 400; ++turn) {
    holders += jobs.start(1);
    ASSERT_EQ(jobs.take(100), std::string(100, 'A'));
    jobs.leases.clear();
  }
  EXPECT_NEAR(counted(holders)["C"], 300, 2);
}

TEST(Newcomers, OneHugeCostDelaysNoneOfThem) {
  Jobs jobs{fair_share(&Job::user, {.charge = Charge::cost})};
  jobs.add(120'000, {"A"});
  jobs.add(2, {"B"}, {.cost = 100'000});
  ASSERT_EQ(jobs.take(2), "AB");
  jobs.add(1, {"N"});
  EXPECT_LE(tasks_before(jobs, "N"), 1);
  EXPECT_NEAR(tasks_before(jobs, "B"), 100'000, 2) << "and Ann loses nothing by it";
}

/// Workers that run each task for the time that its user's tasks take.
class Workers : public Jobs {
 public:
  Workers(const FairShareOptions& options, std::size_t count)
      : Jobs(fair_share(&Job::user, options)), count_(count) {}

  /// Until `end`, or until a task of `awaited` starts.
  void run(Clock::duration end, const std::string& awaited = "") {
    while (fill(awaited) && !running_.empty() && running_.begin()->first <= Clock::time_point{end}) {
      now = running_.begin()->first;
      running_.erase(running_.begin());
    }
    if (awaited.empty()) now = Clock::time_point{end};
  }

  std::map<std::string, Clock::duration> takes;
  std::map<std::string, std::chrono::duration<double>> used;

 private:
  bool fill(const std::string& awaited) {
    for (std::optional<Lease<Job>> lease; running_.size() < count_ && (lease = next());) {
      const std::string user = lease->task().user;
      used[user] += takes.at(user);
      running_.emplace(now + takes.at(user), std::move(*lease));
      if (user == awaited) return false;
    }
    return true;
  }

  std::size_t count_;
  std::multimap<Clock::time_point, Lease<Job>> running_;
};

TEST(Newcomers, OneWhoComesDuringAnOverestimatedTaskSharesAtOnce) {
  Workers workers{{.charge = Charge::runtime}, 1};
  workers.takes = {{"A", 1s}, {"B", 1s}};
  workers.add(1, {"A"}, {.estimate = 2h});
  workers.add(100, {"A"});
  workers.run(500ms);
  workers.add(100, {"B"});
  workers.run(19s);
  EXPECT_NEAR(workers.used["B"].count(), 10, 1);
}

TEST(Newcomers, RunTimeIsSharedThoughEveryEstimateIsFarTooHigh) {
  for (const std::int64_t burst : {0, 1'000}) {
    Workers workers{{.charge = Charge::runtime, .burst = burst}, 1};
    workers.takes = {{"A", 1s}, {"B", 10s}};
    workers.add(1'000, {"A"}, {.estimate = 2h});
    workers.add(1'000, {"B"}, {.estimate = 2h});
    workers.run(1'000s);
    EXPECT_NEAR(workers.used["A"].count(), 500, 10) << "burst " << burst;
  }
}

TEST(Newcomers, AreNotOwedTheTimeThatLongTasksRanBeforeTheyCame) {
  Workers workers{{.charge = Charge::runtime, .burst = 0}, 1};
  workers.takes = {{"A", 1h}, {"B", 1s}};
  workers.add(2, {"A"}, {.estimate = 1h});
  workers.run(1h - 10s);
  workers.add(5'000, {"B"});
  workers.run(2h, "A");
  EXPECT_NEAR(workers.used["B"].count(), 10, 1);
}

TEST(Newcomers, ALightTenantWaitsForOneQueryBesideLongReports) {
  Workers workers{{.charge = Charge::runtime}, 2};
  workers.takes = {{"busy", 10ms}, {"reports", 60s}, {"light", 10ms}};
  workers.add(70'000, {"busy"});
  workers.add(20, {"reports"});
  for (auto second = 1003ms; second < 600s; second += 1s) {
    workers.run(second);
    workers.put({"light"});
    workers.run(1h, "light");
    ASSERT_LE(workers.now.time_since_epoch() - second, 20ms) << second.count();
  }
}

TEST(Newcomers, OneWhoJoinsLongTasksOfUnequalSharesGoesNext) {
  Jobs jobs{fair_share(&Job::user, {.shares = {{"B", 2}}, .charge = Charge::runtime})};
  jobs.add(10, {"C"}, {.estimate = 10s});
  jobs.add(1, {"A"}, {.estimate = 10s});
  jobs.add(1, {"B"}, {.estimate = 20'001ms});
  jobs.start(12);
  jobs.put({"A"});
  jobs.put({"B"});
  jobs.now += 10s;
  jobs.put({"N"});
  EXPECT_EQ(jobs.take(1), "N");
}

/// A random history under a random tree. The promise is checked among the users of the team "t", beside whom
/// are other teams, limits, rates and tasks that cannot start.
class History {
 public:
  explicit History(unsigned seed) : random_(seed) {
    jobs_.put({"holder", 0, 1, "other"});
    jobs_.start(1);
    for (int step = below(60); step > 0; --step) act();
  }

  void expect_a_newcomer_to_wait_for_one_round() {
    jobs_.put({"N", 1, 0, "t"}, {.cost = some_cost()});
    std::set<std::string> served;
    for (std::string user; (user = next_of_the_team()) != "N";)
      ASSERT_TRUE(served.insert(user).second) << user << " went twice";
  }

  // It may be a user who has been passed over for long, who then gets one task more.
  void expect_a_flood_to_get_one_burst() {
    jobs_.add(300, {"steady", 1, 0, "t"}, {.cost = highest_cost_});
    jobs_.put({"W", 1, 1, "t"});
    while (served_["steady"] < 100) next_of_the_team();
    const std::string flooder = below(2) == 0 ? "W" : "N";
    jobs_.add(300, {flooder, 1, 0, "t"}, {.cost = highest_cost_});
    const int before = served_[flooder];
    while (next_of_the_team() != "steady") continue;
    // The steady user may be one of its own tasks ahead of the least usage.
    ASSERT_LE(served_[flooder] - before, burst_ + 1 + (flooder == "W" ? 1 : 0));
  }

 private:
  int below(int bound) { return static_cast<int>(random_() % static_cast<unsigned>(bound)); }
  double some_cost() { return below(8) == 0 ? highest_cost_ : std::min(1.0 + below(3), highest_cost_); }

  Policy<Job> some_policy() {
    FairShareOptions options{.charge = highest_cost_ > 1 ? Charge::cost : Charge::jobs, .burst = burst_};
    for (const char* user : {"a", "b", "c"}) options.shares[user] = 1.0 / (1 + below(20));
    Policy<Job> policy =
        fair_share(&Job::user, options, below(2) == 0 ? Policy<Job>{fifo()} : partitioned(&Job::team));
    if (below(3) == 0) policy = rate_limited(policy, {1, 1s, 1 + below(3)});
    if (below(3) == 0) policy = resource_managed(policy, Pool{{"cpus", 50}}, &Job::demand, never_overdue);
    if (below(2) == 0) return with_one_gpu(partitioned(&Job::team, policy));
    return with_one_gpu(fair_share(&Job::team, {.burst = below(5)}, policy));
  }

  void act() {
    const std::string user(1, static_cast<char>('a' + below(6)));
    const std::string team = below(4) == 0 ? "other" : "t";
    const int kind = below(10);
    if (kind < 4) jobs_.add(1 + below(40), {user, 1, 0, team}, {.cost = some_cost()});
    if (kind == 4) jobs_.put({user, 1, 1, team}, {.priority = -1, .cost = some_cost()});
    if (kind == 5) jobs_.pause({team, user});
    if (kind == 6) jobs_.resume({team, user});
    for (int count = kind > 6 ? below(100) : 0; count > 0; --count, jobs_.now += 1s) jobs_.take(1);
  }

  std::string next_of_the_team() {
    for (int tries = 0; tries < 100'000; ++tries, jobs_.now += 1s) {
      const std::optional<Lease<Job>> lease = jobs_.next();
      if (!lease || lease->task().team != "t") continue;
      ++served_[lease->task().user];
      return lease->task().user;
    }
    throw std::runtime_error("the team starves");
  }

  std::mt19937 random_;
  int burst_ = below(3) == 0 ? 0 : below(30);
  double highest_cost_ = std::array{1.0, 3.0, 100'000.0}.at(static_cast<std::size_t>(below(3)));
  Jobs jobs_{some_policy()};
  Counts served_;
};

TEST(Newcomers, InAnyHistoryEachOtherUserGoesAtMostOnceBeforeOne) {
  for (unsigned seed = 0; seed < 1'000 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    History{seed}.expect_a_newcomer_to_wait_for_one_round();
  }
}

TEST(Newcomers, InAnyHistoryAFloodGetsOneBurst) {
  for (unsigned seed = 0; seed < 500 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    History{seed}.expect_a_flood_to_get_one_burst();
  }
}

TEST(Newcomers, LeaveTheSharesOfBackloggedUsersExactWhateverTheirCosts) {
  for (unsigned seed = 0; seed < 100 && !HasFailure(); ++seed) {
    std::mt19937 random{seed};
    Jobs jobs{fair_share(&Job::user, {.shares = {{"a", 5}}, .charge = Charge::cost, .burst = seed % 3})};
    for (int count = 0; count < 3'000; ++count) {
      const auto cost = static_cast<double>(random() % 20 == 0 ? 500 : 1 + random() % 3);
      jobs.put({std::string(1, "abc"[count % 3]), cost}, {.cost = cost});
    }
    std::map<std::string, double> paid;
    for (int count = 0; count < 800; ++count) {
      if (count % 7 == 0) jobs.put({"fresh" + std::to_string(count)});
      const Lease<Job> lease = jobs.next().value();
      paid[lease.task().user] += lease.task().cpus;
    }
    for (const auto& [user, share] : {std::pair{"a", 5}, {"b", 1}, {"c", 1}})
      EXPECT_NEAR(jobs.at(user).usage, paid[user] / share, 1e-6) << "seed " << seed;
  }
}

}  // namespace
}  // namespace fairfeed::test
