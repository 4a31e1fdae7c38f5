// How a job's command runs, and how it ends.
#include <csignal>
#include <set>

#include <fmt/format.h>

#include "support/user.h"

namespace fairfeed::test {
namespace {

using testing::HasSubstr;

class Commands : public User {
 protected:
  // Two jobs, each with a child that ignores SIGTERM if `stubborn`. Returns the pids of all four.
  std::vector<std::string> start_families(bool stubborn) {
    const std::string trap = stubborn ? "trap '' TERM; " : "";
    write("jobs.csv",
          table("user,command",
                "ann,echo $PPID >>workers; " + trap + "sleep 999 & echo $! >>pids; echo $$ >>pids; wait", 2));
    run = &start("fairfeed run -j 2 jobs.csv");
    return await_lines("pids", 4);
  }

  static bool all_end(const std::vector<std::string>& pids) {
    return eventually(
        [&] { return std::ranges::none_of(pids, [](auto& pid) { return is_running(std::stoi(pid)); }); });
  }

  Process* run = nullptr;
};

TEST_F(Commands, RunHereInTheirOwnGroupWithTheJobsVariables) {
  write("jobs.tsv",
        "user\tid\tcommand\n$(ann)\tj 1\techo $FAIRFEED_USER/$FAIRFEED_JOB_ID/$FAIRFEED_ATTEMPT/$MINE; cat; "
        "test $$ = $(cut -d' ' -f5 /proc/$$/stat) && ls *.tsv\n");
  const Printed printed = sh("echo not for jobs | MINE=kept FAIRFEED_USER=stale fairfeed run jobs.tsv");
  EXPECT_EQ(printed.out, "$(ann)/j 1/1/kept\njobs.tsv\n");
  EXPECT_EQ(printed.code, 0);
  EXPECT_TRUE(std::filesystem::is_empty(path() / "tmp"));
}

TEST_F(Commands, InheritNoDescriptorAndNoBlockedSignal) {
  write("jobs.csv", "user,command\nann,ls /proc/self/fd | xargs; exec grep SigBlk /proc/self/status\n");
  EXPECT_EQ(sh("fairfeed run jobs.csv").out, "0 1 2 3\nSigBlk:\t0000000000000000\n");
}

TEST_F(Commands, AsManyRunAtOnceAsAsked) {
  write("jobs.csv", table("user,command", "ann,echo $PPID >>log; until test -e go; do sleep 0.01; done", 9));
  start("fairfeed run -j 5 jobs.csv");
  await_lines("log", 5);
  write("go", "");
  EXPECT_EQ(finish().code, 0);
  const std::vector<std::string> workers = await_lines("log", 9);
  EXPECT_EQ(std::set(workers.begin(), workers.end()).size(), 5);
}

TEST_F(Commands, OutputNeverInterleavesHoweverLong) {
  write("jobs.csv", table("user,command", "ann,yes # | head -300000; sleep 0.02; echo # >&2; echo #", 8));
  EXPECT_EQ(
      sh("fairfeed run -j 4 jobs.csv 2>&1 | grep -x . | uniq -c | awk '{print $1}' | uniq -c | xargs").out,
      "8 300002\n");
}

TEST_F(Commands, EachStreamGoesWhereFairfeedsOwnDoes) {
  write("jobs.csv", "user,command\nann,echo out; echo err >&2\n");
  const Printed printed = sh("fairfeed run jobs.csv");
  EXPECT_EQ(printed.out, "out\n");
  EXPECT_THAT(printed.err, testing::StartsWith("err\n"));
}

TEST_F(Commands, AFailedJobIsRetried) {
  write("jobs.csv", "user,retries,command\nann,5,printf $FAIRFEED_ATTEMPT; test $FAIRFEED_ATTEMPT = 3\n");
  const Printed printed = sh("fairfeed run jobs.csv");
  EXPECT_EQ(printed.out, "123");
  EXPECT_EQ(printed.code, 0);
}

TEST_F(Commands, ATimeoutEndsTheWholeGroupEvenIfItResists) {
  write("jobs.csv", "user,timeout,command\nann,1s,(trap '' TERM; exec sleep 999) & echo $!; wait\n");
  const Printed printed = sh("fairfeed run jobs.csv");
  EXPECT_EQ(printed.code, 1);
  EXPECT_THAT(printed.err, HasSubstr("jobs.csv:2: job 1 of ann: timed out after 1.0s"));
  EXPECT_FALSE(is_running(std::stoi(printed.out)));
}

TEST_F(Commands, WhatAJobLeavesInTheBackgroundEndsWithIt) {
  write("jobs.csv", "user,command\nann,sleep 999 & echo $!\n");
  EXPECT_FALSE(is_running(std::stoi(sh("fairfeed run jobs.csv").out)));
}

TEST_F(Commands, NoDescendantOutlastsItsJobWhateverItsGroup) {
  write("escape.sh", R"((setsid sh -c 'echo $$ >> pids; exec sleep 999' &)
    timeout 900 sh -c 'echo $$ >> pids; exec sleep 999' &
    until test $(wc -l < pids) = 2; do sleep 0.01; done; $1)");
  for (const std::string end : {"true", "wait", "kill -9 $PPID"}) {
    write("pids", "");
    write("jobs.csv", fmt::format("user,timeout,command\nann,2s,test $FAIRFEED_ATTEMPT = 1 || exit 0; set -- "
                                  "\"{}\"; . ./escape.sh\n",
                                  end));
    sh("fairfeed run jobs.csv");
    for (const std::string& pid : await_lines("pids", 2)) EXPECT_FALSE(is_running(std::stoi(pid))) << end;
  }
}

TEST_F(Commands, CtrlCLeavesNoOrphans) {
  const auto pids = start_families(false);
  run->send(SIGINT);
  EXPECT_EQ(finish().code, 130);
  for (const std::string& pid : pids) EXPECT_FALSE(is_running(std::stoi(pid)));
}

TEST_F(Commands, SigtermLeavesNoOrphansEvenIfTheyResist) {
  const auto pids = start_families(true);
  run->send(SIGTERM);
  EXPECT_EQ(finish().code, 143);
  EXPECT_TRUE(all_end(pids));
}

TEST_F(Commands, KillingFairfeedLeavesNoOrphans) {
  const auto pids = start_families(true);
  run->send(SIGKILL);
  EXPECT_TRUE(all_end(pids));
  EXPECT_TRUE(all_end(await_lines("workers", 2)));
}

TEST_F(Commands, AKilledWorkersJobEndsAndRunsAgain) {
  const auto pids = start_families(true);
  ASSERT_EQ(sh("kill -9 $(cat workers)").code, 0);
  EXPECT_TRUE(all_end(pids));
  EXPECT_EQ(await_lines("pids", 8).size(), 8);
}

TEST_F(Commands, AClosedOutputStopsTheRunAndLosesNoJob) {
  write("jobs.csv", table("user,command", "ann,seq 100000", 20));
  EXPECT_THAT(sh("fairfeed run jobs.csv --queue q | head -1").err,
              HasSubstr("stopped early, and no job is lost"));
  EXPECT_THAT(sh("fairfeed run --queue q >/dev/null").err, HasSubstr("20 jobs done, 0 failed"));
}

TEST_F(Commands, AWorkerOfYourOwnCanJoinARun) {
  write("jobs.csv", "user,command\nann,echo >log; until test -e go; do sleep 0.01; done\nbob,tea\n");
  start("fairfeed run -j 1 jobs.csv --queue q");
  await_lines("log", 1);
  EXPECT_EQ(sh("example-worker q | { head -1; touch go; cat; }").out, "bob asks for tea\n");
  EXPECT_EQ(finish().code, 0);
}

}  // namespace
}  // namespace fairfeed::test
