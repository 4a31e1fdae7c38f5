// A job's timeout and its lease, for workers that are not ours, and beside a server that stalls.
#include <csignal>
#include <thread>

#include "support/team.h"

namespace fairfeed::test {
namespace {

using namespace std::chrono_literals;

using Timeouts = OnEitherStore;
INSTANTIATE_TEST_SUITE_P(Contract, Timeouts, both_stores);

TEST_P(Timeouts, HoldForAWorkerThatPaysThemNoHeed) {
  serve();
  add("ann", 3, {{"timeout", 0.1}});
  const Json leased = lease({{"max", 3}, {"wait", 30}});
  const auto heartbeat = [&] { return api("POST", "/v1/heartbeat", {{"leases", {leased[1]["lease"]}}}); };
  EXPECT_TRUE(eventually([&] { return heartbeat()["cancelled"].size() == 1; }));
  api("POST", "/v1/fail", {{"leases", {leased[1]["lease"]}}, {"ending", "interrupted"}});
  api("POST", "/v1/complete?in_time=true", {{"leases", {leased[2]["lease"]}}});
  std::this_thread::sleep_for(2s);
  EXPECT_EQ(complete(leased[0])["stale"].size(), 1);
  for (const int id : {1, 2}) {
    EXPECT_EQ(job(id)["state"], "failed");
    EXPECT_EQ(job(id)["reason"], "it ran past its timeout");
  }
  EXPECT_EQ(job(3)["state"], "done");
}

TEST_P(Timeouts, StopAHandlerInCpp) {
  serve();
  add("ann", 1, {{"timeout", 0.2}});
  std::stop_source done;
  Queue{address()}.work(
      [&](const Queue::Lease& leased) {
        server->send(SIGSTOP);  // so that only the worker's own clock can tell
        EXPECT_TRUE(eventually([&] { return leased.stop.stop_requested(); }));
        server->send(SIGCONT);
        done.request_stop();
      },
      done.get_token(), {.lease = 600s});
  EXPECT_EQ(job(1)["reason"], "it ran past its timeout");
}

using Stalls = Team;

TEST_F(Stalls, ExpireNoLease) {
  serve();
  add("ann", 1);
  const Json leased = lease({{"duration", 2}, {"wait", 30}}).at(0);
  server->send(SIGSTOP);
  std::this_thread::sleep_for(3s);
  server->send(SIGCONT);
  total();
  EXPECT_THAT(complete(leased)["stale"], testing::IsEmpty());
  EXPECT_EQ(job(1)["state"], "done");
}

}  // namespace
}  // namespace fairfeed::test
