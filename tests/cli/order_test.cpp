// Who goes when, through the whole path from a job file to a shell.
#include <nlohmann/json.hpp>

#include "support/scale.h"
#include "support/user.h"

namespace fairfeed::test {
namespace {

using Json = nlohmann::json;
using Order = User;

TEST_F(Order, SharesOfFourAndTenLeapfrog) {
  write("a.csv", table("user,command", "A,printf A", 80));
  write("b.csv", table("user,command", "B,printf B", 200));
  std::string expected;
  for (int round = 0; round < 20; ++round) expected += "ABBBABBABBBABB";

  EXPECT_EQ(sh("fairfeed run a.csv b.csv -j 1 --share A=4 --share B=10").out, expected);
  EXPECT_EQ(sh("fairfeed run --share A=4 --share B=10 a.csv b.csv --dry-run | cut -f1 | tr -d '\\n'").out,
            expected);
}

TEST_F(Order, AWideRatioIsKept) {
  write("jobs.csv", table("user,command", "A,true", 100'000) + table("", "B,true", 100));
  EXPECT_EQ(sh("fairfeed run jobs.csv --share A=2000 --dry-run | head -100000 | grep -c ^B").out, "50\n");
}

TEST_F(Order, TheLastLineAfterAMillionStartsSecond) {
  write("jobs.csv", table("user,command", "flood,echo flood >>log; sleep 0.01", scaled(1'000'000)) +
                        "ann,echo ann >>log\n");
  start("fairfeed run -j 1 jobs.csv");
  EXPECT_EQ(await_lines("log", 2).at(1), "ann");
}

TEST_F(Order, PriorityCountsOnlyAmongAUsersOwnJobs) {
  write("jobs.csv",
        "user,command,priority\nA,printf a,\nA,printf b,99\nA,printf c,99\nB,printf x,-1\nB,printf y,0\n");
  EXPECT_EQ(sh("fairfeed run -j 1 jobs.csv").out, "bycxa");
}

TEST_F(Order, AChargedLabelWeighsEachJob) {
  write("jobs.csv", table("user,command,GB", "A,printf A,3", 2) + table("", "B,printf B,1", 6));
  EXPECT_EQ(sh("fairfeed run -j 1 jobs.csv --charge GB").out, "ABBBABBB");
}

TEST_F(Order, ChargingRunTimeLetsQuickJobsPassSlowOnes) {
  write("jobs.csv", table("user,command", "slow,sleep 1; printf s", 2) + table("", "quick,printf q", 4));
  EXPECT_EQ(sh("fairfeed run -j 1 jobs.csv --charge runtime").out, "sqqqqs");
}

TEST_F(Order, AUserWhoJoinsAKeptQueueGetsOneBurst) {
  write("first.csv", table("user,command", "A,true", 200));
  write("more.csv", table("user,command", "A,printf A", 4) + table("", "N,printf N", 7));
  ASSERT_EQ(sh("fairfeed run --queue q --burst 3 first.csv").code, 0);
  EXPECT_EQ(sh("fairfeed run --queue q --burst 3 -j 1 more.csv").out, "NNNANANANAN");
}

TEST_F(Order, ADryRunRunsNothingAndMakesNoQueue) {
  write("jobs.csv", "user,command,id\nann,touch ran,a\n");
  EXPECT_EQ(Json::parse(sh("fairfeed run jobs.csv --dry-run --json --queue q").out),
            Json::parse(R"({"order": [{"id": "a", "user": "ann", "command": "touch ran"}]})"));
  EXPECT_FALSE(has("ran") || has("q"));
}

TEST_F(Order, TheFeederReadsLittleMoreThanItSends) {
  write("jobs.csv", table("user,command", "A,true", 300) + table("", "user#,true", 50));
  const Json counts = Json::parse(sh("fairfeed run -j 2 jobs.csv --json").out).at("feeder");
  EXPECT_EQ(counts.at("sent"), 350);
  EXPECT_LE(counts.at("rows_read"), 350 * 1.2);
}

}  // namespace
}  // namespace fairfeed::test
