#include "feeder/feeder.h"

#include <algorithm>
#include <map>
#include <set>

#include <gmock/gmock.h>

#include "core/limits.h"
#include "rig.h"

namespace fairfeed::feeder {
namespace {

using namespace std::chrono_literals;

TEST(Feeder, PagesDoNotDisturbTheOrder) {
  for (const std::size_t workers : {1U, 7U, 500U}) {
    Rig rig;
    rig.rule.shares = {{"A", 4}, {"B", 10}};
    rig.workers = workers;
    rig.submit({{"A", 800}, {"B", 2'000}});
    for (int round = 0; round < 200; ++round) ASSERT_EQ(rig.take(14), "ABBBABBABBBABB") << workers;
  }
}

TEST(Feeder, ANewcomerIsNextAndGetsOneBurst) {
  Rig rig;
  rig.rule.burst = 5;
  rig.submit({{"A", 1'000}});
  rig.take(500);
  rig.submit({{"N", 100}});
  EXPECT_EQ(rig.take(11), "NNNNNANANAN");
}

TEST(Feeder, ARestartForgivesNoOne) {
  Rig rig;
  rig.rule.shares = {{"A", 4}, {"B", 10}};
  rig.submit({{"A", 100}, {"B", 100}});
  std::string order;
  for (int i = 0; i < 28; ++i) {
    order += rig.take(1);
    rig.workers = 0;
    rig.turn();
    rig.feeder().checkpoint();
    rig.start();
    rig.workers = 1;
  }
  EXPECT_EQ(order, "ABBBABBABBBABBABBBABBABBBABB");
}

TEST(Feeder, UsageIsSavedWithoutBeingAsked) {
  Rig rig;
  rig.rule.charge = Charge::cost;
  rig.submit({{"A", 9}, {.user = "B", .count = 9, .cost = core::Cost{5}}});
  EXPECT_EQ(rig.take(2), "AB");
  rig.now = rig.feeder().next_timer();
  rig.workers = 0;
  rig.turn();
  rig.start();
  rig.workers = 1;
  EXPECT_EQ(rig.take(6), "AAAAAB");
}

TEST(Feeder, ChargingRunTimeGivesQuickAndSlowUsersEqualWorkerTime) {
  const std::map<std::string, core::Duration> takes{{"quick", 10ms}, {"slow", 200ms}};
  for (const std::size_t workers : {1U, 8U}) {
    Rig rig;
    rig.rule.charge = Charge::runtime;
    rig.workers = workers;
    rig.submit({{"slow", 1'000}, {"quick", 10'000}});
    std::map<JobId, core::Time> ends;
    std::map<std::string, double> used;
    while (used["quick"] + used["slow"] < 60) {
      rig.turn();
      for (const Launch& job : rig.running) ends.try_emplace(job.job, rig.now + takes.at(job.work.user));
      const auto next =
          std::ranges::min_element(rig.running, {}, [&](const auto& job) { return ends[job.job]; });
      const core::Duration runtime = takes.at(next->work.user);
      rig.now = ends[next->job];
      used[next->work.user] += std::chrono::duration<double>(runtime).count();
      rig.end(static_cast<std::size_t>(next - rig.running.begin()), Ending::exited, 0, runtime);
    }
    EXPECT_NEAR(used["quick"] / used["slow"], 1, 0.05) << workers;
  }
}

TEST(Feeder, AnUrgentJobPassesThePageInMemory) {
  for (const int urgent : {1, 300}) {
    Rig rig;
    rig.submit({{"A", 1'000, "."}});
    rig.take(600);
    rig.submit({{.user = "A", .count = urgent, .command = "!", .priority = 1}});
    EXPECT_EQ(rig.take(urgent + 400, &job::Work::command),
              std::string(static_cast<std::size_t>(urgent), '!') + std::string(400, '.'));
  }
}

TEST(Feeder, ItWakesForTheNextToken) {
  Rig rig;
  rig.each = rate_limited(fifo(), {1, 10ms});
  rig.workers = 9;
  rig.submit({{"A", 9}});
  rig.turn();
  EXPECT_EQ(rig.running.size(), 1);
  rig.now = rig.feeder().next_timer();
  EXPECT_EQ(rig.now, core::Time{10ms});
  rig.turn();
  EXPECT_EQ(rig.running.size(), 2);
}

TEST(Feeder, UsageUnderANodeThatWasForgottenDoesNotComeBackAtARestart) {
  Rig rig;
  rig.each = fair_share([](const core::Subject& job) { return job.keys[0]; });
  rig.submit({{"A", 2}});
  rig.database.execute(R"sql(
    INSERT INTO standing VALUES ('["A","gone"]', 'jobs', x'01', 0, x'00'), ('["AB","kept"]', 'jobs', x'01', 0, x'00'))sql");
  rig.turn();
  std::vector<std::string> leaves;
  for (const core::Standing& standing : store::Usages{rig.database, "jobs"}.read()) {
    if (!standing.path.empty()) leaves.push_back(standing.path.back());
  }
  EXPECT_THAT(leaves, testing::AllOf(testing::Contains("kept"), testing::Not(testing::Contains("gone"))));
}

TEST(Feeder, OnlyAJobsOwnFailuresSpendItsRetries) {
  Rig rig;
  rig.submit({{.user = "A", .retries = 1}});
  std::vector<int> attempts;
  for (const Ending ending :
       {Ending::withdrawn, Ending::lost, Ending::interrupted, Ending::timed_out, Ending::signalled}) {
    rig.turn();
    attempts.push_back(rig.end(0, ending).attempt);
  }
  rig.turn();
  EXPECT_THAT(attempts, testing::ElementsAre(1, 1, 2, 3, 4));
  EXPECT_TRUE(rig.feeder().drained());
  EXPECT_EQ(rig.total().failed, 1);
}

TEST(Feeder, AJobThatKillsEveryWorkerFailsInTheEnd) {
  Rig rig;
  rig.submit({{"A"}});
  int losses = 0;
  for (rig.turn(); !rig.running.empty(); rig.turn(), ++losses) rig.end(0, Ending::lost);
  EXPECT_EQ(losses, limits::max_lost_workers);
  EXPECT_EQ(rig.total().failed, 1);
}

TEST(Feeder, ALateOrRepeatedReportChangesNothing) {
  Rig rig;
  rig.submit({{"A"}});
  rig.turn();
  const Launch first = rig.end(0, Ending::lost);
  rig.reports.push_back({first.job, first.attempt});
  rig.turn();
  rig.reports.push_back({first.job, first.attempt});
  rig.turn();
  EXPECT_EQ(rig.feeder().counts().stale_outcomes, 2);
  EXPECT_EQ(rig.total().done, 0);
  EXPECT_EQ(rig.running.at(0).attempt, 2);
}

TEST(Feeder, AWithdrawnJobKeepsItsTurn) {
  Rig rig;
  rig.submit({{"A", 9}, {"B", 9}});
  rig.turn();
  rig.end(0, Ending::withdrawn);
  EXPECT_EQ(rig.take(4), "ABAB");
}

TEST(Feeder, ResultsThatAreOnlyInTheJournalOutlastACrash) {
  Rig rig;
  rig.workers = 3;
  rig.submit({{"A", 50}, {"B", 50}});
  std::set<JobId> ended;
  const auto end_one = [&] {
    rig.turn();
    EXPECT_TRUE(ended.insert(rig.end(0).job).second) << "it ran again after its result was stored";
  };
  int crashes_with_a_journal = 0;
  while (ended.size() < 100) {
    for (int job = 0; job < 10; ++job) end_one();
    rig.turn();
    crashes_with_a_journal +=
        static_cast<int>(rig.database.integer("SELECT count(*) > 0 FROM journal WHERE book = 'run'"));
    rig.start();
    EXPECT_EQ(rig.total().done, ended.size());
  }
  EXPECT_GT(crashes_with_a_journal, 0);
  EXPECT_EQ(rig.database.integer("SELECT count(*) FROM waiting"), 0);
}

}  // namespace
}  // namespace fairfeed::feeder
