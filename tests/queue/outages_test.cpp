// What users are charged for the jobs that were running when their server stopped.
#include "machines.h"
#include "store/spending.h"

namespace fairfeed::test {
namespace {

// Ann's job has held a GPU for an hour when its server crashes, and no server runs for the next 100 hours.
class Outages : public Machines, public testing::WithParamInterface<bool> {
 protected:
  Outages() {
    write("budget.toml", R"(root = "users"
node.users = { order = "fair_share", by = "user", charge = "runtime", each = "user" }
node.user = { budget = { gpus = "50h", per = "30d" } }
)");
    restart();
    apply("budget.toml");
    leases = start_a_job_of("ann", "w");
    keep_alive(leases, 60);
    crash_for(100h);
  }

  json start_a_job_of(const std::string& user, const std::string& worker) {
    call("POST", "/v1/jobs", {{"jobs", {{{"payload", ""}, {"user", user}, {"need", {{"gpus", 1}}}}}}});
    const json request{
        {"worker", worker}, {"has", {{"gpus", 1}}}, {"duration", length}, {"grows", GetParam()}};
    return {{"leases", {call("POST", "/v1/lease", request).at("jobs").at(0).at("lease")}}};
  }

  void keep_alive(const json& held, int minutes) {
    for (int minute = 0; minute < minutes; ++minute) {
      wait(1min);
      call("POST", "/v1/heartbeat", held);
    }
  }

  void crash_for(core::Duration time) {
    reopen();
    pass(time);
    restart();
  }

  void wait(core::Duration time) {
    for (const core::Duration step = std::min<core::Duration>(time, 1min); time > 0s; time -= step) {
      pass(step);
      call("GET", "/v1/status");
    }
  }

  double hours_reported(std::size_t user = 0) {
    return call("GET", "/v1/usage").at("rows").at(user).at("run_hours");
  }

  // The status must agree with the policy, which holds a little more for a job that may go on running.
  // A job that is queued again lifts its user to the fair-share floor, so then the two are not compared.
  double hours_charged() {
    const json user = call("GET", "/v1/status").at("users").at(0);
    const double shown = user.at("service").get<double>() / 3'600;
    const double usage = call("GET", "/internal/tree").at("children").at(0).at("usage").get<double>() / 3'600;
    if (user.at("queued") == 0) {
      EXPECT_NEAR(usage, shown, shown / 6);
    }
    EXPECT_GE(user.at("recent").at("service"), -120);
    return shown;
  }

  double hours_of_budget_spent() {
    service().checkpoint();
    const std::vector<core::Spent> accounts = store::read_spending(service().transaction(), {});
    const auto& marks = accounts.at(0).marks;
    return (marks.back().total - marks.front().total) / 3'600;
  }

  bool is_budget_spent() {
    call("GET", "/v1/status");
    return service().feeder()->budgets().spent_until({"ann"}, "gpus").has_value();
  }

  std::string length = "2m";
  json leases;
};

TEST_P(Outages, AreNotChargedWhileTheWorkerIsAwaited) {
  for (int round = 0; round < 3; ++round) {
    EXPECT_NEAR(hours_charged(), 1, 0.01);
    EXPECT_NEAR(hours_of_budget_spent(), 1, 0.05);
    EXPECT_FALSE(is_budget_spent());
    wait(20s);
    round == 0 ? apply("budget.toml") : crash_for(10h);
  }
  wait(25h);
  EXPECT_NEAR(hours_charged(), 1, 0.001);
  EXPECT_NEAR(hours_of_budget_spent(), 1, 0.05);
}

TEST_P(Outages, OfOneWorkerDoNotHideWhatOthersHaveRun) {
  length = "1h";
  start_a_job_of("bob", "silent");
  crash_for(1h);
  keep_alive(start_a_job_of("cat", "alive"), 30);
  crash_for(100h);
  wait(25h);
  EXPECT_NEAR(hours_reported(0), 1, 0.001);
  EXPECT_NEAR(hours_reported(1), 0, 0.001);
  EXPECT_NEAR(hours_reported(2), 0.5, 0.001);
}

TEST_P(Outages, AreChargedOnlyUntilTheJobEndedIfItsWorkerSaysWhenThatWas) {
  leases["measured"] = {{{"runtime", 3 * 3'600}}};
  call("POST", "/v1/complete", leases);
  EXPECT_NEAR(hours_reported(), 3, 0.001);
  EXPECT_NEAR(hours_charged(), 3, 0.001);
  EXPECT_NEAR(hours_of_budget_spent(), 3, 0.05);
  EXPECT_FALSE(is_budget_spent());
}

TEST_P(Outages, AreNotChargedIfTheWorkerNeverComesBack) {
  EXPECT_NEAR(hours_reported(), 1, 0.001);
  wait(25h);
  EXPECT_EQ(call("GET", "/v1/jobs/1").at("state"), "queued");
  EXPECT_NEAR(hours_reported(), 1, 0.001);
  EXPECT_NEAR(hours_charged(), 1, 0.001);
}

TEST_P(Outages, AreNotChargedIfTheWorkerComesBackWithoutTheJob) {
  wait(1min);
  restart();
  call("POST", "/v1/lease", {{"worker", "w"}, {"takes", "commands"}, {"holding", json::array()}});
  wait(1s);
  EXPECT_EQ(call("GET", "/v1/jobs/1").at("state"), "queued");
  EXPECT_NEAR(hours_reported(), 1, 0.001);
  EXPECT_NEAR(hours_charged(), 1, 0.001);
}

TEST_P(Outages, AreChargedIfTheJobRanOn) {
  call("POST", "/v1/heartbeat", leases);
  EXPECT_NEAR(hours_reported(), 101, 0.05);
  EXPECT_NEAR(hours_charged(), 101, 0.05);
  EXPECT_NEAR(hours_of_budget_spent(), 101, 0.05);
  EXPECT_TRUE(is_budget_spent());
  wait(25h);
  EXPECT_NEAR(hours_reported(), 101, 0.05);
  EXPECT_NEAR(hours_charged(), 101, 0.05);
}

TEST_P(Outages, AreNotChargedAgainWhenTheUserGetsANewLabel) {
  call("POST", "/v1/heartbeat", leases);
  call("POST", "/v1/share", {{"user", "ann"}, {"labels", {{"team", "vision"}}}});
  EXPECT_NEAR(hours_charged(), 101, 0.05);
  EXPECT_NEAR(hours_of_budget_spent(), 101, 0.05);
}

INSTANTIATE_TEST_SUITE_P(LeasesThatGrowOrNot, Outages, testing::Bool());

}  // namespace
}  // namespace fairfeed::test
