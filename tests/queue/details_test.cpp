// Small promises of the commands and the C++ client.
#include "client/agent.h"
#include "client/handler.h"
#include "support/team.h"

namespace fairfeed::test {
namespace {

using namespace std::chrono_literals;
using Details = Team;

TEST_F(Details, AJobGetsTheUsualSigpipe) {
  serve("-j 1", "env --ignore-signal=PIPE fairfeed");
  EXPECT_EQ(ok("fairfeed wait $(fairfeed submit --shell -- 'yes | head -1') >/dev/null; fairfeed logs 1"),
            "y");
}

TEST_F(Details, HowLongJobsAreKeptOutlastsARestart) {
  serve("-j 0 --keep 1s");
  ok("fairfeed pause");
  kill_server();
  serve();
  ok("fairfeed cancel $(fairfeed submit -- true)");
  EXPECT_TRUE(eventually([&] { return status_of("GET", "/v1/jobs/1", "") == 404; }));
}

TEST_F(Details, ARowsZeroWinsOverTheFlags) {
  write("jobs.csv", "command,priority,retries,timeout\ntrue,0,0,0\ntrue,,,\n");
  ok("fairfeed submit --file jobs.csv --priority 5 --retries 6 --timeout 7");
  EXPECT_EQ(ok("fairfeed jobs --json | jq -c '[.jobs[] | .priority, .retries, .timeout]'"), "[0,0,0,5,6,7]");
}

TEST_F(Details, StatusAndWhyShowWhoHasWhichDevice) {
  serve("-j 2 --has gpus=2 --name alpha");
  ok("fairfeed submit --need gpus=1 -- sleep 500");
  ASSERT_TRUE(becomes(1, "running"));
  EXPECT_THAT(ok("fairfeed status"), HasSubstr("1 of 2 gpus free"));
  EXPECT_THAT(ok("fairfeed why 1"), HasSubstr("on alpha, with gpus [0]"));
}

TEST_F(Details, AWaitThatTimesOutStillAnswers) {
  serve();
  add("ann", 1);
  const Printed printed = sh("fairfeed wait 1 --timeout 0.1 --json");
  EXPECT_EQ(printed.code, 124);
  EXPECT_EQ(Json::parse(printed.out)["done"], 0);
  EXPECT_EQ(Queue{address()}.wait(1, 100ms).state, "queued");
}

TEST_F(Details, AReplayHasTheDevicesThatWereInUse) {
  serve("-j 3 --has gpus=1");
  ok("fairfeed pause; for n in 1 2 3; do fairfeed submit --batch b --need gpus=1 -- sleep 0.2; "
     "fairfeed submit --batch b -- sleep 0.2; done; fairfeed policy apply fair; fairfeed resume; fairfeed "
     "wait --batch b");
  const Json replay = Json::parse(ok("fairfeed simulate --from-queue shared -j 6 --json"))["policies"][1];
  EXPECT_EQ(replay["name"], "in-force");
  EXPECT_GE(replay["makespan_s"], 0.6);
}

TEST_F(Details, AnExportIsWholeThroughALinkAndBesideSubmits) {
  serve();
  add("ann", 3);
  EXPECT_EQ(ok("mkdir other && ln -s ../shared/queue.db other && fairfeed export --queue other out"),
            "exported 3 jobs");
  kill_server();
  write("many.csv", table("command", "echo #", 3'000));
  Process& submitter = spawn("sh -c 'for n in 1 2 3 4 5 6; do fairfeed submit --file many.csv; done'");
  while (is_running(submitter.pid())) ok("rm -rf copy; fairfeed export | fairfeed import --queue copy");
  expect_refused("FAIRFEED_SERVER=http://127.0.0.1:1 fairfeed export out", "--queue");
}

TEST_F(Details, ASubmitLoadsNoLibraryThatItDoesNotUse) {
  serve();
  const std::string loaded = ok("LD_DEBUG=files fairfeed submit -- true 2>&1");
  EXPECT_THAT(loaded, HasSubstr("libc.so"));
  for (const char* library : {"libcurl", "libpq", "libmicrohttpd", "libpam"})
    EXPECT_THAT(loaded, Not(HasSubstr(library)));
}

TEST(LeaseReply, MembersOfLaterReleasesArePassedOver) {
  const std::vector<job::Launch> leases = client::launches_in(R"({"later": [{"id": 9}], "jobs": [
    {"id": 7, "more": {"id": 8, "user": "x"}, "lease": "7-a", "attempt": 2, "user": "ann", "payload": "\u00e9",
     "labels": {"user": "y"}, "devices": {"gpus": [1, 3], "disks": []}, "timeout": 1.5}]})");
  ASSERT_EQ(leases.size(), 1);
  const Queue::Lease lease = client::lease_of(leases[0]);
  EXPECT_EQ(Json({lease.id, lease.token, lease.attempt, lease.user, lease.payload, lease.labels,
                  lease.devices, lease.timeout.count()})
                .dump(),
            R"([7,"7-a",2,"ann","é",{"user":"y"},{"disks":[],"gpus":[1,3]},1.5])");
  EXPECT_THROW(client::launches_in(R"({"jobs": [)"), QueueError);
  EXPECT_THROW(client::launches_in(R"({"jobs": [{"attempt": 2147483648}]})"), QueueError);
}

}  // namespace
}  // namespace fairfeed::test
