// The jobs of a run that wait: for other jobs, for a time, or for a device.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "support/user.h"

namespace fairfeed::test {
namespace {

using testing::HasSubstr;
using Waiting = User;

TEST_F(Waiting, AJobRunsAfterThoseThatItNamesInAnyRow) {
  write("jobs.csv",
        "user,id,command,after\nann,report,echo report,\"fit, 3\"\nann,fit,echo fit,load data\n"
        "bob,,sleep 0.1; echo third,\nbob,load data,sleep 0.2; echo load,\n");
  const Printed run = sh("fairfeed run jobs.csv -j 4");
  EXPECT_EQ(run.code, 0) << run;
  EXPECT_THAT(run.out, testing::AnyOf("third\nload\nfit\nreport\n", "load\nthird\nfit\nreport\n",
                                      "load\nfit\nthird\nreport\n"));
  EXPECT_EQ(sh("fairfeed run jobs.csv -j 1 --dry-run | cut -f2 | xargs").out, "3 load data fit report\n");
}

TEST_F(Waiting, AJobFailsWithOneThatItComesAfter) {
  write("jobs.jsonl", R"({"user": "ann", "id": "a", "command": "exit 3"}
{"user": "ann", "id": "b", "command": "echo b", "after": ["a"]}
{"user": "ann", "id": "c", "command": "echo c", "after": "b"})");
  const Printed run = sh("fairfeed run jobs.jsonl --json");
  EXPECT_EQ(run.code, 1) << run;
  const nlohmann::json failures = nlohmann::json::parse(run.out)["failures"];
  ASSERT_EQ(failures.size(), 3);
  EXPECT_EQ(failures[2]["reason"], "job b, which it comes after, did not succeed");
  EXPECT_EQ(failures[2]["attempts"], 0);
  EXPECT_EQ(run.err, "");
}

TEST_F(Waiting, ACircleIsRefusedAndNothingIsStored) {
  write("jobs.csv",
        "user,id,command,after\nann,x,echo x,\nann,a,echo a,c\nann,b,echo b,a\nann,c,echo c,b x\n");
  const Printed run = sh("fairfeed run jobs.csv --queue q");
  EXPECT_EQ(run.code, 2);
  EXPECT_THAT(run.err, HasSubstr("jobs.csv:4: this job comes after itself"));
  EXPECT_EQ(run.out + sh("ls q").out, "");
}

TEST_F(Waiting, AValueThatIsNoIdOrTimeStaysALabel) {
  write("jobs.csv",
        "user,command,after,at\nann,echo 1,lunch,home\nann,echo 2,dinner,work\nann,echo 3,lunch,\n");
  write("by.toml", R"(node.meals = { order = "fair_share", by = "after" })");
  const Printed run = sh("fairfeed run jobs.csv -j 1 --policy by.toml");
  EXPECT_EQ(run.code, 0) << run;
  EXPECT_EQ(run.out, "1\n2\n3\n");
  EXPECT_THAT(run.err, HasSubstr(R"(jobs.csv:2: warning: after "lunch" is not the id of a job in this run)"));
  EXPECT_THAT(run.err, HasSubstr(R"(jobs.csv:2: warning: at "home" is no date or duration)"));
}

TEST_F(Waiting, OneMisspelledIdDoesNotFreeAJobFromTheOthers) {
  write("jobs.csv",
        "user,id,command,after\nann,report,echo report,fit polt\nann,fit,echo fit,day 3\nann,,echo 3,\n");
  const Printed run = sh("fairfeed run jobs.csv -j 1");
  EXPECT_THAT(run.out, testing::AnyOf("fit\nreport\n3\n", "fit\n3\nreport\n"));
  EXPECT_THAT(run.err, HasSubstr(R"(jobs.csv:2: warning: after "polt" is not the id)"));
}

TEST_F(Waiting, ARunResumesAfterItsJobsAreRetriedBoostedOrCancelled) {
  write("jobs.csv",
        "user,id,gpus,after,command\nann,load,,,test -e go\nann,fit,2,load,echo fit $CUDA_VISIBLE_DEVICES\n"
        "ann,plot,,load,echo plot\nann,mail,,load,echo mail\n");
  const std::string run = "env -u CUDA_VISIBLE_DEVICES fairfeed run --queue q --has gpus=2 -j 1 ";
  EXPECT_EQ(sh(run + "jobs.csv").code, 1);
  write("go", "");
  for (const char* refused : {"retry 99", "share ann 0", "submit --after 99 -- true"})
    EXPECT_EQ(sh(std::string{"FAIRFEED_QUEUE=q fairfeed "} + refused).code, 2) << refused;
  const Printed changed =
      sh("export FAIRFEED_QUEUE=q; fairfeed retry --user ann && fairfeed boost 3 && fairfeed cancel 4");
  ASSERT_EQ(changed.code, 0) << changed;

  const Printed resumed = sh(run);
  EXPECT_EQ(resumed.out, "plot\nfit 0,1\n") << resumed;
  EXPECT_THAT(resumed.err, HasSubstr("job mail of ann: it was cancelled"));
  EXPECT_THAT(resumed.err, HasSubstr("3 jobs done, 1 failed"));
}

TEST_F(Waiting, AJobStartsNoSoonerThanItsTime) {
  write("jobs.csv", "user,command,at\nann,date +%s%3N,0.5s\nann,true,2001-01-01\n");
  const Printed run = sh("date +%s%3N; fairfeed run jobs.csv");
  EXPECT_GE(std::stoll(run.out.substr(run.out.find('\n'))) - std::stoll(run.out), 500) << run;
  write("far.csv", "user,command,at\nann,later,2200-01-01\nann,now,\n");
  EXPECT_EQ(sh("fairfeed run far.csv --dry-run | cut -f3 | xargs").out, "now later\n");
}

TEST_F(Waiting, OutlastsAKillAndTakesTheEditsOfItsFile) {
  const std::string first = "user,id,command,after,at\nann,a,echo a >>ran; test -e go || sleep 500,,\n";
  write("jobs.csv", first + "ann,b,echo b >>ran,a,\nann,c,echo c >>ran,,2200-01-01\n");
  Process& run = start("fairfeed run jobs.csv --queue q -j 2");
  await_lines("ran", 1);
  run.send(SIGKILL);
  finish();

  write("go", "");
  write("jobs.csv", first + "ann,b,echo b >>ran,c,\nann,c,echo c >>ran,d,\nann,d,echo d >>ran,a,\n");
  const Printed resumed = sh("fairfeed run jobs.csv --queue q -j 2 --policy fifo");
  EXPECT_EQ(resumed.code, 0) << resumed;
  EXPECT_EQ(read("ran"), "a\na\nd\nc\nb\n");
}

TEST_F(Waiting, EachJobHasItsOwnDevices) {
  write("jobs.csv",
        table("user,gpus,command",
              "ann,1,mkdir gpu$CUDA_VISIBLE_DEVICES && sleep 0.05 && rmdir -v gpu$CUDA_VISIBLE_DEVICES", 8) +
            "bob,2,echo both $CUDA_VISIBLE_DEVICES\nbob,,echo none [$CUDA_VISIBLE_DEVICES]\n");
  const Printed run = sh("env -u CUDA_VISIBLE_DEVICES fairfeed run jobs.csv -j 6 --has gpus=2");
  EXPECT_EQ(run.code, 0) << run;
  for (const char* printed : {"gpu0", "gpu1", "both 0,1\n", "none []\n"})
    EXPECT_THAT(run.out, HasSubstr(printed));

  const Printed refused = sh("env -u CUDA_VISIBLE_DEVICES fairfeed run jobs.csv --has gpus=1");
  EXPECT_EQ(refused.code, 2);
  EXPECT_THAT(refused.err, HasSubstr(R"(jobs.csv:10: gpus "2" is more than the 1 that --has gives)"));
}

}  // namespace
}  // namespace fairfeed::test
