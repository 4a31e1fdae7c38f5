// Answers that are lost on their way, and servers that are not to be had for a while.
#include <csignal>

#include "support/team.h"

namespace fairfeed::test {
namespace {

class Repeats : public OnEitherStore {
 protected:
  Repeats() {
    serve("-j 0 --listen 127.0.0.1:0");
    token = ok("fairfeed token create --role admin | tee token");
  }

  /// Returns its URL. See support/proxy.py.
  std::string proxy(const std::string& arguments) {
    const std::string log = fmt::format("proxy{}.log", ++proxies_);
    spawn("/usr/bin/python3 " FAIRFEED_SOURCE "/tests/support/proxy.py " + arguments, log);
    return await_lines(log, 1)[0];
  }

  std::string token;

 private:
  int proxies_ = 0;
};
INSTANTIATE_TEST_SUITE_P(Contract, Repeats, both_stores);

TEST_P(Repeats, ASubmitWhoseAnswerIsLostStoresOneJob) {
  EXPECT_EQ(ok("fairfeed submit --payload p --token-file token --server " + proxy(url + " /v1/jobs")), "1");
  Queue queue{{.server = proxy(url + " /v1/jobs"), .token = token}};
  queue.status(1);  // so that the connection is one that libcurl would try again after
  EXPECT_EQ(queue.submit({.payload = "p"}), 2);
  write("jobs.csv", table("command", "true", 2'001));
  ok("fairfeed submit --file jobs.csv --token-file token --server " + proxy(url + " /v1/jobs"));
  EXPECT_EQ(total()["queued"], 2'003);
  EXPECT_EQ(ok("grep -c lost proxy?.log | xargs"), "proxy1.log:1 proxy2.log:1 proxy3.log:1");
}

TEST_P(Repeats, AnIdOutlastsItsServerAndIsOnlyForTheSameRequest) {
  const auto submit = [&](const std::string& payload, const std::string& as = "") {
    return api("POST", "/v1/jobs?request_id=one", {{"jobs", {{{"payload", payload}}}}}, as)["ids"][0];
  };
  EXPECT_EQ(submit("p"), 1);
  server->send(SIGTERM);
  server->wait();
  serve();
  EXPECT_EQ(submit("p"), 1);
  EXPECT_EQ(submit("other"), 2);
  EXPECT_EQ(submit("p", token), 3);
}

TEST_P(Repeats, APollWhoseAnswerIsLostStrandsNoJob) {
  add("ann", 1);
  Queue queue{{.server = proxy(url + " /v1/lease"), .token = token}};
  queue.status(1);
  const std::vector<Queue::Lease> leases =
      queue.lease({.wait = std::chrono::seconds{20}, .lease = std::chrono::hours{1}});
  ASSERT_EQ(leases.size(), 1);
  EXPECT_EQ(leases[0].attempt, 1);
}

TEST_P(Repeats, ATokenIsNeverMadeTwice) {
  client::Link link{{.server = proxy(url + " /v1/tokens"), .token = token}};
  link.get("/v1/status");
  EXPECT_THROW(link.post("/v1/tokens", {{"role", "user"}}), QueueError);
  EXPECT_EQ(api("GET", "/v1/tokens")["tokens"].size(), 2);
}

TEST_P(Repeats, AClientLeavesAServerWhoseProxyCannotReachIt) {
  for (const char* status : {"500", "502", "503", "504"})
    ok(fmt::format("fairfeed submit --payload p --token-file token --server {},{}", proxy(status), url));
  EXPECT_EQ(total()["queued"], 4);
}

TEST_P(Repeats, ABusyPortIsWorthTryingAgain) {
  expect_refused("fairfeed serve --queue other --listen " + url.substr(url.rfind('/') + 1), "in use", 3);
}

}  // namespace
}  // namespace fairfeed::test
