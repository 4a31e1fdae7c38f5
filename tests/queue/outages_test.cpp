// What users are charged for the jobs that were running when their server stopped.
#include "machines.h"

namespace fairfeed::test {
namespace {

// Ann's job has run for an hour when its server crashes, and no server runs for the next 100 hours.
class Outages : public Machines, public testing::WithParamInterface<bool> {
 protected:
  Outages() {
    restart();
    call("POST", "/v1/jobs", {{"jobs", {{{"payload", ""}, {"user", "ann"}}}}});
    const json request{{"worker", "w"}, {"duration", "2m"}, {"grows", GetParam()}};
    leases = {{"leases", {call("POST", "/v1/lease", request).at("jobs").at(0).at("lease")}}};
    for (int minute = 0; minute < 60; ++minute) {
      wait(1min);
      call("POST", "/v1/heartbeat", leases);
    }
    reopen();
    pass(100h);
    restart();
  }

  void wait(core::Duration time) {
    for (const core::Duration step = std::min<core::Duration>(time, 1min); time > 0s; time -= step) {
      pass(step);
      call("GET", "/v1/status");
    }
  }

  double hours_reported() { return call("GET", "/v1/usage").at("rows").at(0).at("run_hours"); }

  double hours_charged() {
    return call("GET", "/v1/status").at("users").at(0).at("service").get<double>() / 3'600;
  }

  json leases;
};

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
  wait(25h);
  EXPECT_NEAR(hours_reported(), 101, 0.05);
  EXPECT_NEAR(hours_charged(), 101, 0.05);
}

INSTANTIATE_TEST_SUITE_P(LeasesThatGrowOrNot, Outages, testing::Bool());

}  // namespace
}  // namespace fairfeed::test
