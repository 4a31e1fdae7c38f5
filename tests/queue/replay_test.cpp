// Replays of a queue's history, beside what really happened.
#include <random>

#include "machines.h"
#include "queue/past.h"
#include "support/team.h"

namespace fairfeed::test {
namespace {

class Replays : public Machines, public testing::WithParamInterface<std::string> {
 protected:
  Replays() {
    restart();
    apply(GetParam());
  }

  /// Returns the mean waits of what happened, and of the replay under the policy in force.
  std::pair<double, double> mean_waits(core::Duration span = 1'000h) {
    const policy::Spec& spec = service().rules().spec();
    const job::WallTime now = service().now().wall;
    const queue::Past past{
        service().transaction().database(), service().lookup(), {{now - span, {}, 10'000}, now, {spec}}};
    attempts = past.jobs().size();
    return {sim::measure(past.actual()).mean_wait.count(), sim::measure(past.replay(0)).mean_wait.count()};
  }

  std::size_t attempts = 0;
};
INSTANTIATE_TEST_SUITE_P(Policies, Replays, testing::Values("balanced", "fair", "fifo"));

// The second half has one machine fewer, which the first half's jobs must not keep in use.
TEST_P(Replays, ThePolicyInForceGivesWhatHappenedWithRetriesAndChangingMachines) {
  heeds_timers = true;
  std::mt19937 random{2};
  std::size_t failures = 0;
  for (const std::vector<int>& machines : {std::vector{4, 4, 2}, std::vector{4, 4}}) {
    std::vector<Job> jobs;
    for (core::Duration arrival{}; jobs.size() < 100; arrival += 1ms * (1 + random() % 2'000)) {
      jobs.push_back({std::string(1, static_cast<char>('a' + random() % 4)),
                      1 << random() % 3,
                      1ms * (500 + random() % 8'000),
                      arrival,
                      {{"retries", 2}},
                      static_cast<int>(random() % 3)});
      failures += static_cast<std::size_t>(jobs.back().failures);
    }
    run(jobs, machines);
  }
  for (const core::Duration span : {core::Duration{1'000h}, core::Duration{200s}}) {
    const auto [actual, replayed] = mean_waits(span);
    EXPECT_GT(actual, 10);
    EXPECT_NEAR(replayed, actual, 0.05 * actual);
    EXPECT_EQ(attempts == 200 + failures, span == 1'000h);
  }
}

class History : public OnEitherStore {
 protected:
  Json replayed(const std::string& flags) {
    return Json::parse(ok("fairfeed simulate --from-queue \"$FAIRFEED_QUEUE\" --json " + flags));
  }
};
INSTANTIATE_TEST_SUITE_P(Contract, History, both_stores);

TEST_P(History, AFloodThatStillWaitsOrWasCancelledCounts) {
  serve();
  add("flood", 1'000);
  add("ann", 1);
  next_users(10);
  for (const char* change : {"true", "fairfeed cancel --user flood"}) {
    ok(change);
    const Json policies = replayed("--policy balanced --policy fifo --jobs-out starts.csv")["policies"];
    EXPECT_GT(policies[2]["users"]["ann"]["mean_wait_s"].get<double>(),
              2 * policies[1]["users"]["ann"]["mean_wait_s"].get<double>())
        << change;
    if (change == std::string{"true"}) {
      EXPECT_EQ(ok("grep ^fifo starts.csv | grep -n ann | cut -d: -f1"), "1001");
    }
  }
}

TEST_P(History, RetriesAddNoWorkers) {
  write("jobs.csv", table("command", "sleep 0.05; exit 1 #", 12));
  serve("-j 2 --backoff 10ms");
  ok("fairfeed submit --retries 1 --batch b --file jobs.csv");
  sh("fairfeed wait --batch b");
  server->send(SIGTERM);
  server->wait();
  EXPECT_EQ(replayed("")["policies"][1]["jobs"], 24);
  EXPECT_THAT(ok("fairfeed simulate --from-queue \"$FAIRFEED_QUEUE\""),
              HasSubstr("The replay has up to 2 slots."));
}

TEST_P(History, HasNoWorkerWhileTheServerWasDead) {
  serve("-j 1");
  ok("fairfeed submit -- true && fairfeed wait 1 && fairfeed submit -- sleep 60");
  ASSERT_TRUE(becomes(2, "running"));
  kill_server();
  const job::WallTime died = job::wall_now();
  ok("fairfeed submit -- true && fairfeed export copy && fairfeed import copy --queue moved");
  store::Database database = store::open_queue(path() / "moved");
  const std::vector<store::MachineRecord> machines = store::read_machines(database, {});
  ASSERT_EQ(machines.size(), 1);
  EXPECT_LT(machines[0].until.value_or(died), died);
}

TEST(PeakOf, RunsThatFollowEachOtherDoNotOverlapByAClocksError) {
  const Resources two{{"gpus", 2}};
  const job::WallTime zero;
  std::vector<queue::Use> uses{{&two, zero, 1s + 1ms}, {&two, zero + 1s, 1s + 1us}, {&two, zero + 2s, 0s}};
  EXPECT_EQ(queue::peak_of(uses).slots, 1);
  EXPECT_EQ(queue::peak_of(uses).has["gpus"], 2);
  uses.push_back({&two, zero + 900ms, 50ms});
  EXPECT_EQ(queue::peak_of(uses).slots, 2);
  EXPECT_EQ(queue::peak_of(uses).has["gpus"], 4);
}

}  // namespace
}  // namespace fairfeed::test
