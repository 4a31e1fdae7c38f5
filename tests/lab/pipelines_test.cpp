// Sweeps, jobs that come after others, and being told when they end.
#include <random>

#include "lab.h"

namespace fairfeed::test {
namespace {

TEST_P(LabOnEitherStore, AnArrayKeepsToItsLimitThroughFailuresCancellingAndARestart) {
  serve();
  ok("fairfeed submit --batch sweep --array 0-38:2%3 -- true");
  std::mt19937 random{7};
  std::vector<Json> running;
  std::set<std::string> indexes;
  for (int ended = 0; ended < 20; ++ended) {
    while (std::ssize(running) < std::min(3, 20 - ended)) running.push_back(lease().at(0));
    EXPECT_THAT(lease({{"wait", 0}}), IsEmpty());
    if (ended == 0) {
      EXPECT_EQ(why(20)["cause"], "max_running");
    }
    if (ended == 9) {
      kill_server();
      serve();
    }
    std::swap(running.back(), running[random() % running.size()]);
    const Json one = running.back();
    running.pop_back();
    indexes.insert(one["env"]["FAIRFEED_ARRAY_INDEX"]);
    if (random() % 3 == 0) api("POST", "/v1/cancel", {{"ids", {one["id"]}}});
    api("POST", random() % 2 == 0 ? "/v1/complete" : "/v1/fail", {{"leases", {one["lease"]}}});
  }
  EXPECT_EQ(indexes.size(), 20);
  EXPECT_TRUE(indexes.contains("0") && indexes.contains("38"));
  for (const char* wrong : {"5-1", "a", "1-3%0", "1-99999999999", ""})
    expect_refused(fmt::format("fairfeed submit --array '{}' -- true", wrong), "--array");
}

TEST_F(Lab, AFilesColumnsAreVariablesAndAPlainListNeedsNoHeader) {
  serve("-j 1");
  write("sweep.csv", "Rate,weight decay,command\n0.1,$(oops),echo $rate $Rate \"$weight_decay\"\n");
  write("list.txt", "echo a,b\r\n\r\n# a comment\r\nprintf \"%s\\n\" \"x; y\"\r\n");
  for (const std::string command : {"submit --wait --file", "run"})
    EXPECT_EQ(ok("fairfeed " + command + " sweep.csv"), "0.1 0.1 $(oops)");
  for (const std::string command : {"submit --wait", "run -j 1"})
    EXPECT_EQ(ok("fairfeed " + command + " --commands list.txt"), "a,b\nx; y");
}

TEST_F(Lab, ARowMayComeAfterAnyOtherByItsId) {
  serve("-j 4");
  write("steps.csv",
        "id,after,after_any,command\nreport,fit,flaky,echo report >>order\nfit,load,,echo fit >>order\n"
        "flaky,load,,exit 1\nload,,,echo load >>order\n");
  EXPECT_EQ(sh("fairfeed submit --wait --file steps.csv").code, 1);
  EXPECT_EQ(read("order"), "load\nfit\nreport\n");
  write("circle.csv", "id,after,command\na,b,true\nb,a,true\n");
  expect_refused("fairfeed submit --file circle.csv", "comes after itself");
  write("typo.csv", "id,after,command\na,,true\nb,aa,true\n");
  expect_refused("fairfeed submit --file typo.csv", "typo.csv:3: after \"aa\"");
  write("far.csv", table("id,after,command", "r#,,true", 6'000) + "last,r1,true\n");
  ok("fairfeed pause && fairfeed submit --file far.csv");
  EXPECT_EQ(job(6'005)["after"], Json({5}));
}

TEST_P(LabOnEitherStore, AJobComesAfterAWholeBatchAndComesBackWhenItsCauseIsRetried) {
  serve();
  const std::string me = ok("id -un");
  add(me, 2'500, {{"batch", "big"}});
  ok("fairfeed submit --after-batch big --payload good; fairfeed submit --after 2501 --payload next;"
     "fairfeed submit --after-any-batch big --payload any; fairfeed submit --after 2501 --payload dropped; "
     "fairfeed cancel 2504");
  EXPECT_THAT(why(2'501)["text"], HasSubstr("the batch \"big\" (at least 1,000 jobs to go)"));
  Json leases;
  while (leases.size() < 2'500) {
    for (const Json& one : lease({{"max", 1'000}})) leases.push_back(one["lease"]);
  }
  const Json straggler = leases[1'700];
  leases.erase(1'700);
  api("POST", "/v1/complete", {{"leases", leases}});
  EXPECT_THAT(lease({{"wait", 0.2}}), IsEmpty());
  api("POST", "/v1/fail", {{"leases", {straggler}}});
  const auto run_next = [&] {
    const Json one = lease().at(0);
    complete(one);
    return one["payload"];
  };
  EXPECT_EQ(run_next(), "any");
  EXPECT_TRUE(becomes(2'502, "failed"));

  ok("fairfeed retry --batch big");
  EXPECT_EQ(job(2'502)["state"], "held");
  for (const char* payload : {"p", "good", "next"}) EXPECT_EQ(run_next(), payload);
  EXPECT_EQ(job(2'504)["state"], "cancelled");
  expect_refused("fairfeed submit --after-batch bgi -- true", "bgi");
}

TEST_P(LabOnEitherStore, WhyNamesOnlyTheBatchesThatAreUnfinishedAndCountsTheirJobs) {
  serve();
  const std::string me = ok("id -un");
  add(me, 1, {{"batch", "prepare"}});
  add(me, 3, {{"batch", "train"}});
  ok("fairfeed submit --batch score --after-batch prepare --after-batch train "
     "--after-any-batch train --array 1-1%1 -- true");
  add(me, 1, {{"batch", "train"}});  // too late to be awaited
  const auto says = [&](const std::string& awaited) {
    return eventually([&] { return why(5)["text"] == "Job 5 is held. It comes after " + awaited + "."; });
  };
  EXPECT_TRUE(says(R"(the batch "prepare" (1 job to go), the batch "train" (3 jobs to go))")) << why(5);
  const Json leased = lease({{"max", 3}});
  complete(leased.at(0));
  complete(leased.at(2));
  EXPECT_TRUE(says(R"(the batch "train" (2 jobs to go))")) << why(5);
}

TEST_P(LabOnEitherStore, ABatchThatOutlastsItsFailedJobsStillCountsAsFailed) {
  serve("-j 2 --keep 1s");
  ok("fairfeed submit --batch b" + gated("a") +
     "; fairfeed submit --batch b -- false; fairfeed submit --after-batch b -- touch ran");
  ok("fairfeed wait 2; fairfeed submit -- true");
  ASSERT_TRUE(eventually([&] { return status_of("GET", "/v1/jobs/4", "") == 404; }));
  write("a.go", "");
  EXPECT_TRUE(eventually([&] { return total()["failed"] == 2; }));
  EXPECT_FALSE(has("ran"));
}

TEST_F(Lab, AnArrayAfterItsOwnBatchLeavesRoomForARetry) {
  serve("-j 2");
  ok("fairfeed submit --batch b" + gated("a") +
     "; fairfeed submit --batch b --array 1-1%1 -- test -e a.go;"
     "fairfeed submit --batch b --after-batch b --array 1-1%1 -- true");
  ASSERT_TRUE(becomes(2, "failed"));
  ok("fairfeed pause && fairfeed retry 2 && touch a.go && fairfeed resume");
  EXPECT_TRUE(becomes(3, "done"));
}

TEST_P(LabOnEitherStore, AQueueMovesWithItsEnvironmentsArraysAndSchedules) {
  ok("COLOUR=red fairfeed submit --batch b --array 1-3%1 --shell -- 'echo $COLOUR >>seen'; fairfeed submit "
     "--after-batch b -- cat seen;"
     "fairfeed schedule add nightly --cron @daily -- true; fairfeed export copy");
  queue_name = path() / "moved";
  ok("fairfeed import copy");
  serve("-j 2");
  ASSERT_TRUE(becomes(4, "done"));
  EXPECT_EQ(log_of(4), "red\nred\nred");
  EXPECT_THAT(ok("fairfeed schedule list"), HasSubstr("nightly"));
}

TEST_F(LabWithAccounts, AHookRunsOnceAsItsSubmitterWhateverTheOutcome) {
  serve("-j 2");
  const std::string submit =
      as("daemon") +
      "./fairfeed submit --on-end 'echo $(id -un) $FAIRFEED_ENDED_STATE $FAIRFEED_ENDED_BATCH >>open/told' ";
  ok(submit + "-- true");
  await_lines("open/told", 1);
  ok(submit + "--batch b --array 0-9 --shell -- 'exit $FAIRFEED_ARRAY_INDEX'");
  await_lines("open/told", 2);
  ok("fairfeed cancel $(" + submit + "--at 1h -- true)");
  EXPECT_THAT(await_lines("open/told", 3), ElementsAre("daemon done", "daemon failed b", "daemon cancelled"));
}

TEST_P(LabOnEitherStore, UsageByBatchNamesOnlyTheCallersOwnAndOutlastsTheJobs) {
  serve("-j 2 --keep 1s");
  ok("fairfeed submit --user ann --batch anns --array 1-2 -- true; fairfeed submit --user bob --batch bobs "
     "-- true");
  ASSERT_TRUE(eventually([&] { return api("GET", "/v1/jobs")["jobs"].empty(); }));
  std::map<std::string, int> jobs;
  const Json report =
      api("GET", "/v1/usage?by=batch", {}, ok("fairfeed token create --role user --user ann"));
  for (const Json& row : report["rows"]) jobs[row["batch"]] = row["jobs"];
  EXPECT_THAT(jobs, ElementsAre(testing::Pair("(other users')", 1), testing::Pair("anns", 2)));
  EXPECT_THAT(api("GET", "/v1/usage?by=month")["rows"].at(0)["month"],
              testing::MatchesRegex("2[0-9]{3}-[01][0-9]"));
}

TEST_P(LabOnEitherStore, SchedulesAreAddedListedAndRemovedByTheirOwners) {
  serve();
  EXPECT_THAT(ok("fairfeed schedule add nightly --cron '0 2 * * *' --zone Asia/Tokyo -- echo hi"),
              HasSubstr("Asia/Tokyo"));
  EXPECT_EQ(api("GET", "/v1/schedules")["schedules"].at(0)["next"].get<std::int64_t>() % 86'400, 17 * 3'600);
  EXPECT_THAT(ok("fairfeed schedule list"), HasSubstr("echo hi"));
  const std::string ann = ok("fairfeed token create --role user --user ann");
  EXPECT_THAT(api("GET", "/v1/schedules", {}, ann)["schedules"], IsEmpty());
  EXPECT_EQ(status_of("DELETE", "/v1/schedules?name=nightly&owner=" + ok("id -un"), "", ann), 403);
  api("POST", "/v1/schedules", {{"name", "anns"}, {"cron", "@daily"}, {"job", {{"payload", "p"}}}}, ann);
  ok("fairfeed token revoke 1 && fairfeed schedule remove nightly");
  EXPECT_THAT(api("GET", "/v1/schedules")["schedules"], IsEmpty());
  expect_refused("fairfeed schedule add never --cron '0 0 30 2 *' -- true", "never comes");
  ok("fairfeed schedule add tidy --cron @daily --handler sweep --payload attic");
  EXPECT_THAT(ok("fairfeed schedule list"), HasSubstr("attic"));
  expect_refused("fairfeed schedule add both --cron @daily --payload attic -- true", "give either");
}

TEST_P(LabOnEitherStore, EventsAreFollowedAcrossARestartAndResumeFromANumber) {
  serve("-j 1");
  ok("fairfeed submit --user ann --wait -- true");
  const std::string latest = api("GET", "/v1/events")["latest"].dump();
  start("fairfeed events --follow --json --after " + latest);
  ok("fairfeed submit --user bob --at 1h -- false");
  await_lines(".start.out", 1);
  kill_server();
  serve("-j 1");
  ok("fairfeed cancel 2");
  std::vector<std::string> states;
  for (const std::string& line : await_lines(".start.out", 2))
    states.push_back(Json::parse(line).at("state"));
  EXPECT_THAT(states, ElementsAre("held", "cancelled"));
  const Json anns =
      api("GET", "/v1/events?after=0", {}, ok("fairfeed token create --role user --user ann"))["events"];
  ASSERT_EQ(anns.size(), 3);
  EXPECT_EQ(anns[2]["state"], "done");
}

}  // namespace
}  // namespace fairfeed::test
