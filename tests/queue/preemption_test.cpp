// Stopping real processes: preemption, `requeue`, a job's grace and the policy's max_runtime.
#include "support/team.h"

namespace fairfeed::test {
namespace {

class Stopping : public OnEitherStore {
 protected:
  Stopping() {
    write("policy.toml", R"(root = "users"
      preemption = { min_runtime = 0, min_wait = 0, max_stops = 1 }
      node.users = { order = "fair_share", by = "user", each = "user" }
      node.user = { limit = { gpus = 1 }, borrow = true })");
    // The first attempt takes longer to save its checkpoint than the default grace allows.
    write("train.sh", R"(test -e saved && exec echo resumed
      trap 'sleep 2.2; touch saved; exit 0' TERM
      touch started; sleep 60 & wait)");
  }

  bool has_started() {
    return eventually([&] { return std::filesystem::exists(path() / "started"); });
  }

  Json endings(int id) {
    const Json attempts = job(id)["attempts"];
    Json all = Json::array();
    for (const Json& attempt : attempts) all.push_back(attempt["ending"]);
    return all;
  }

  bool is_told_to_stop(const Json& leased) {
    return eventually([&] {
      return !api("POST", "/v1/heartbeat", {{"leases", {leased["lease"]}}})["cancelled"].empty();
    });
  }
};
INSTANTIATE_TEST_SUITE_P(Contract, Stopping, both_stores);

TEST_P(Stopping, ABorrowerSavesItsCheckpointGivesWayAndResumesWithNoRetrySpent) {
  serve("-j 3 --has gpus=2 --policy policy.toml");
  ok("fairfeed submit --user ann --need gpus=1 -- sleep 60");
  ok("fairfeed submit --user ann --need gpus=1 --preemptible --grace 30s -- sh train.sh");
  ASSERT_TRUE(has_started());
  ok("fairfeed submit --user bob --need gpus=1 -- test -e saved");
  EXPECT_TRUE(
      eventually([&] { return why(2)["text"].dump().find("It is being stopped") != std::string::npos; }));
  const Json waiting = why(3);
  EXPECT_LE(waiting["starts_in"], 30);
  EXPECT_NE(waiting["cause"], "limit") << "the room that is kept for it does not count against it";
  ok("fairfeed wait 3");

  // It has had its one stop, so it no longer borrows.
  EXPECT_EQ(why(2)["cause"], "limit");
  ok("fairfeed cancel 1 && fairfeed wait 2");
  EXPECT_EQ(ok("fairfeed logs 2"), "resumed");
  EXPECT_EQ(endings(2), Json({"preempted", "exited"}));
}

TEST_P(Stopping, AProgramsOwnWorkerMayCallAStopAFailureEvenAfterARestart) {
  serve("-j 0 --policy policy.toml");
  add("ann", 2, {{"preemptible", true}, {"grace", "1m"}});
  const Json offer{{"worker", "w"}, {"seats", 2}, {"max", 2}, {"wait", 30}};
  const Json leases = lease(offer);
  ASSERT_EQ(leases.size(), 2);
  EXPECT_EQ(leases[1]["grace"], 60);
  kill_server();
  serve();
  add("bob", 1);
  ASSERT_TRUE(is_told_to_stop(leases[1]));
  api("POST", "/v1/fail", {{"leases", {leases[1]["lease"]}}, {"final", true}});
  EXPECT_EQ(lease({{"worker", "w"}, {"seats", 2}}).at(0)["user"], "bob");
  EXPECT_EQ(job(2)["state"], "queued");
  EXPECT_EQ(endings(2), Json({"preempted"}));
}

TEST_P(Stopping, AnAdminRequeuesAnyRunningJob) {
  serve("-j 1");
  ok("fairfeed submit --grace 30s -- sh train.sh && fairfeed submit --at 1h -- true");
  ASSERT_TRUE(has_started());
  EXPECT_EQ(
      status_of("POST", "/v1/requeue", R"({"ids": [1]})", ok("fairfeed token create --role user --user ann")),
      404);  // a user may requeue only their own
  EXPECT_EQ(ok("fairfeed requeue 1 2"), "requeued 1 job; 1 not running, or already being stopped");
  ok("fairfeed wait 1");
  EXPECT_EQ(ok("fairfeed logs 1"), "resumed");
  EXPECT_THAT(job(1)["attempts"][0]["reason"].get<std::string>(), HasSubstr("it was requeued by"));
  EXPECT_EQ(api("POST", "/v1/requeue", {{"ids", {1}}})["changed"], 0);
}

TEST_P(Stopping, ThePolicysMaxRuntimeEndsAJobAndRefusesALongerTimeout) {
  write("policy.toml", R"(node.users = { order = "fair_share", by = "user", max_runtime = "300ms" })");
  serve("-j 1 --policy policy.toml");
  expect_refused("fairfeed submit --timeout 1s -- true", "over the policy's max_runtime of 300ms");
  expect_refused("fairfeed submit --dry-run --label estimate=1s -- true", "its estimate is over");
  expect_refused("fairfeed submit --grace 2h -- true", "grace");
  EXPECT_EQ(sh("fairfeed wait $(fairfeed submit -- sleep 60)").code, 1);
  EXPECT_EQ(job(1)["reason"], "it ran past the policy's max_runtime");
}

class LostLease : public Team {};

// Another worker may be given the job, so its own grace cannot be honoured.
TEST_F(LostLease, CutsAJobsGraceShort) {
  serve("-j 0 --listen 127.0.0.1:0");
  spawn(fmt::format("env FAIRFEED_TOKEN={} fairfeed work -j 1 --lease 1s --server {}",
                    ok("fairfeed token create --role worker"), url));
  ok("fairfeed submit --grace 1h --shell -- 'trap \"\" TERM; echo $$ >pid; exec sleep 600'");
  ASSERT_TRUE(eventually([&] { return read("pid").ends_with('\n'); }));
  kill_server();
  EXPECT_TRUE(eventually([&] { return !is_running(std::stoi(read("pid"))); }));
}

}  // namespace
}  // namespace fairfeed::test
