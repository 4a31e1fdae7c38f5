// Nobody gets in where they do not belong.
#include <sys/syscall.h>
#include <unistd.h>

#include "os/local_socket.h"
#include "support/accounts.h"
#include "support/team.h"

namespace fairfeed::test {
namespace {

class Guards : public OnEitherStore {
 protected:
  std::string token(const Json& request) { return api("POST", "/v1/tokens", request)["token"]; }
  int submit_status(const Json& one, const std::string& secret) {
    return status_of("POST", "/v1/jobs", Json{{"jobs", {one}}}.dump(), secret);
  }
};

INSTANTIATE_TEST_SUITE_P(Contract, Guards, both_stores);

TEST_P(Guards, TcpNeedsATokenAndBeyondLoopbackTls) {
  expect_refused("fairfeed serve --listen 0.0.0.0:0", "--allow-plain");
  ok("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem "
     "-subj /CN=x -addext subjectAltName=IP:127.0.0.1");
  ok("{ cat cert.pem; yes ''; } | head -c 1000000 >longest.pem");
  serve("-j 0 --listen 127.0.0.1:0 --tls-cert longest.pem --tls-key key.pem");
  const std::string secret = token({{"role", "user"}, {"user", "ann"}});
  const std::string status = fmt::format("fairfeed status --server {}", url);
  expect_refused(status + " --cacert cert.pem", "needs a token");
  expect_refused("FAIRFEED_TOKEN=ff_0 " + status + " --cacert cert.pem", "unknown");
  expect_refused(fmt::format("FAIRFEED_TOKEN={} {}", secret, status), "certificate", 3);
  ok(fmt::format("FAIRFEED_TOKEN={} {} --cacert cert.pem", secret, status));
  expect_refused("fairfeed status --server http" + url.substr(url.find(':')), "write https://", 3);
  const std::string handshake =
      "openssl s_client -cipher DEFAULT@SECLEVEL=0 -connect " + url.substr(url.rfind('/') + 1);
  ok(handshake + " -tls1_2");
  EXPECT_NE(sh(handshake + " -tls1_1").code, 0);
  expect_refused(
      "head -c 1000001 /dev/zero >big; fairfeed serve --listen 127.0.0.1:0 --tls-cert big --tls-key big",
      "1 MB");
  EXPECT_EQ(sh("fairfeed export | grep -c " + secret.substr(3)).out, "0\n");

  api("DELETE", "/v1/tokens/" + api("GET", "/v1/tokens")["tokens"][0]["id"].dump());
  EXPECT_EQ(status_of("GET", "/v1/status", "", secret), 401);
}

TEST_P(Guards, EachRoleKeepsToItsOwn) {
  serve();
  const std::string ann = token({{"role", "user"}, {"user", "ann"}});
  const std::string app = token({{"role", "user"}, {"user", "app"}, {"any_user", true}});
  const std::string worker = token({{"role", "worker"}});
  add("bob", 1, {{"batch", "b"}});
  EXPECT_EQ(submit_status({{"payload", ""}, {"user", "bob"}}, ann), 403);
  EXPECT_EQ(submit_status({{"payload", ""}, {"after", {1}}}, ann), 404);
  EXPECT_EQ(submit_status({{"payload", ""}, {"user", "bob"}}, app), 200);
  EXPECT_EQ(submit_status({{"payload", ""}}, worker), 403);
  EXPECT_EQ(api("GET", "/v1/jobs?user=bob", {}, app)["jobs"].size(), 1);
  EXPECT_EQ(api("GET", "/v1/jobs", {}, ann)["jobs"].size(), 0);
  EXPECT_EQ(submit_status({{"payload", ""}, {"key", "k"}}, ann), 200);
  EXPECT_EQ(submit_status({{"payload", ""}, {"key", "k"}, {"user", "ann"}}, app), 409);
  add("bob", 1, {{"need", {{"gpu", 1}}}});
  EXPECT_EQ(submit_status({{"payload", ""}, {"need", {{"gpu", 1}}}}, ann), 400);
  for (const char* route : {"/v1/jobs/1", "/v1/jobs/1/log", "/v1/jobs/1/why"})
    EXPECT_EQ(status_of("GET", route, "", ann), 404);
  for (const char* route : {"/v1/cancel", "/v1/boost", "/v1/retry", "/v1/wait"}) {
    EXPECT_EQ(status_of("POST", route, R"({"ids": [1]})", ann), 404);
    EXPECT_EQ(status_of("POST", route, R"({"user": "bob"})", ann), 403);
  }
  EXPECT_EQ(api("POST", "/v1/cancel", {{"batch", "b"}}, ann)["matched"], 0);
  for (const char* route :
       {"/v1/share", "/v1/pause", "/v1/resume", "/v1/tokens", "/v1/lease", "/internal/boards"})
    EXPECT_EQ(status_of("POST", route, "{}", ann), 403);
  EXPECT_EQ(status_of("PUT", "/v1/policy", "{}", ann), 403);
  EXPECT_EQ(
      status_of("POST", "/v1/tokens", R"({"role": "user", "account": "root"})", token({{"role", "admin"}})),
      403);
  EXPECT_EQ(api("POST", "/v1/complete", {{"leases", {lease().at(0)["lease"]}}}, worker)["stale"].size(), 1);
}

TEST_P(Guards, AUserGainsNothingByLabels) {
  write("teams.toml", R"(root = "teams"
demand = { cpus = 1 }
node.teams = { order = "partitioned", by = "team", priority = { urgent = 1 }, each = "users", limit = { cpus = 4 } }
node.users = { order = "fair_share", by = "user", each = "own" }
node.own = { order = "partitioned", by = "project" }
)");
  serve("-j 0 --policy teams.toml");
  const std::string ann = token({{"role", "user"}, {"user", "ann"}});
  EXPECT_EQ(submit_status({{"payload", ""}, {"labels", {{"Team", "urgent"}}}}, ann), 403);
  EXPECT_EQ(submit_status({{"payload", ""}, {"labels", {{"cpus", 0}}}}, ann), 403);
  EXPECT_EQ(submit_status({{"payload", ""}, {"labels", {{"cpus", "two"}}}}, ann), 400);
  EXPECT_EQ(submit_status({{"payload", ""}, {"labels", {{"user", "bob"}}}}, ann), 400);
  EXPECT_EQ(submit_status({{"payload", ""}, {"need", {{"gpu", 1}}}}, ann), 400);
  ok("fairfeed share ann --label team=physics");
  EXPECT_EQ(submit_status({{"payload", ""}, {"priority", 9}, {"labels", {{"project", "mine"}}}}, ann), 200);
  EXPECT_EQ(job(1)["labels"]["team"], "physics");

  Json many;
  for (int project = 0; project < 1'001; ++project)
    many.push_back({{"payload", ""}, {"labels", {{"project", project}}}});
  EXPECT_EQ(status_of("POST", "/v1/jobs", Json{{"jobs", many}}.dump(), ann), 429);
  ok("fairfeed policy apply fifo");
  EXPECT_EQ(submit_status({{"payload", ""}, {"priority", 1}}, ann), 403);
  EXPECT_EQ(status_of("POST", "/v1/boost", R"({"ids": [1]})", ann), 403);
}

TEST_P(Guards, ARetryCannotBringBackWhatALaterPolicyForbids) {
  write("teams.toml", R"(root = "teams"
node.teams = { order = "fair_share", by = "team", each = "line" }
node.line = {}
)");
  serve("-j 0");
  const std::string ann = token({{"role", "user"}, {"user", "ann"}});
  EXPECT_EQ(submit_status({{"payload", ""}, {"labels", {{"team", "bio"}}}}, ann), 200);
  EXPECT_EQ(submit_status({{"payload", ""}, {"priority", 9}}, ann), 200);
  ok("fairfeed cancel 1 2 && fairfeed policy apply teams.toml");
  EXPECT_EQ(status_of("POST", "/v1/retry", R"({"ids": [1]})", ann), 403);
  EXPECT_EQ(job(1)["state"], "cancelled");
  EXPECT_EQ(api("POST", "/v1/retry", {{"ids", {2}}}, ann)["changed"], 1);
  EXPECT_EQ(job(2)["priority"], 0);
  EXPECT_EQ(lease().at(0)["id"], 2);
  ok("fairfeed share ann --label team=bio");
  EXPECT_EQ(api("POST", "/v1/retry", {{"ids", {1}}}, ann)["changed"], 1);
}

TEST_P(Guards, ARequestThatWaitsHearsNothingOnceItsTokenIsRevoked) {
  serve("-j 0 --listen 127.0.0.1:0");
  const std::string ann = token({{"role", "user"}, {"user", "ann"}});
  spawn(fmt::format("curl -svo heard -H 'Authorization: Bearer {}' '{}/v1/events?after=0&wait=50'", ann, url),
        "sent");
  ASSERT_TRUE(eventually([&] { return read("sent").find("> Accept") != std::string::npos; }));
  ok("fairfeed status && fairfeed token revoke 1");
  add("ann", 1);
  ASSERT_TRUE(eventually([&] { return !read("heard").empty(); }));
  EXPECT_THAT(read("heard"), HasSubstr("has been revoked"));
}

TEST_P(Guards, ADryRunIsRefusedOrHeldAsTheSubmitWouldBe) {
  serve("-j 0");
  const std::string ann = token({{"role", "user"}, {"user", "ann"}});
  add("bob", 1, {{"batch", "b"}});
  EXPECT_EQ(submit_status({{"payload", ""}, {"batch", "own"}, {"sequence", "s"}}, ann), 200);
  for (const char* body : {R"({"payload": "", "after": [1]})", R"({"payload": "", "after_any": [9]})",
                           R"({"payload": "", "after_batch": ["b"]})"})
    EXPECT_EQ(status_of("POST", "/v1/forecast", body, ann), 404) << body;
  const auto cause_of = [&](Json spec) {
    spec["payload"] = "";
    return api("POST", "/v1/forecast", spec, ann)["cause"];
  };
  EXPECT_EQ(cause_of({{"after", Json::array({2})}, {"after_batch", Json::array({"own"})}}), "after");
  EXPECT_EQ(cause_of({{"sequence", "s"}}), "sequence");
  EXPECT_EQ(cause_of({{"unique_key", "k"}, {"debounce", 60}}), "at");
}

TEST_P(Guards, LimitsAreRefusedAndASlowClientStallsNoOne) {
  serve("-j 0 --max-queued 10 --listen 127.0.0.1:0");
  const std::string curl =
      fmt::format("curl -s -H 'Authorization: Bearer {}' {}/v1/jobs ", token({{"role", "user"}}), url);
  spawn(curl + "-H 'Content-Length: 500' -d {");
  const auto batch = [](std::size_t count) {
    return Json{{"jobs", std::vector<Json>(count, {{"payload", ""}})}}.dump();
  };
  EXPECT_EQ(status_of("POST", "/v1/jobs", batch(5'001)), 413);
  EXPECT_EQ(status_of("POST", "/v1/jobs", batch(11)), 429);
  EXPECT_EQ(submit_status({{"payload", std::string(120'001, 'x')}}, ""), 413);
  EXPECT_EQ(status_of("POST", "/v1/jobs", std::string(1'000'000, '[')), 400);
  EXPECT_EQ(status_of("POST", "/v1/jobs", "{\"jobs\": [{\"payload\": \"\xff\"}]}"), 400);
  EXPECT_THAT(ok("head -c 5000000 /dev/zero | " + curl + "--data-binary @-"),
              HasSubstr("at most 4000000 bytes"));
  EXPECT_EQ(total()["queued"], 0);
  EXPECT_EQ(status_of("POST", "/v1/jobs", batch(10)), 200);
}

TEST_F(Accounts, ARootServerRunsEachJobAsItsSubmitter) {
  serve("-j 1", "env SECRET=hidden fairfeed");
  const std::string submit = R"(./fairfeed submit --shell -- 'echo $(id -un; id -Gn) $SECRET')";
  ok(as("daemon") + submit);
  ok("fairfeed token create --role user --any-user > token && fairfeed submit --token-file token --user root "
     "-- id -un");
  ok("fairfeed submit --user daemon -- id -un && fairfeed wait 1 2 3");
  EXPECT_EQ(ok("for n in 1 2 3; do fairfeed logs $n; done"), "daemon daemon\nnobody\nroot");

  expect_refused(as("bin") + "./fairfeed submit --user daemon -- true", "may submit as");
  expect_refused(as("bin") + "./fairfeed logs 1", "no job 1 of yours");
  expect_refused(as("bin") + "./fairfeed share bin 9", "only an admin");
  expect_refused(as("bin") + "env TMPDIR=open ./fairfeed work", "only a worker");
  for (const char* file : {"queue.db", "queue.db-wal", "logs/0/1.1"})
    expect_refused(as("daemon") + "cat shared/" + file, "denied", 1);
  EXPECT_EQ(ok(as("daemon") + "./fairfeed logs 1"), "daemon daemon");
  kill_server();
  expect_refused(as("daemon") + submit, "only its owner", 3);
}

TEST_F(Accounts, AnotherServerRunsOthersCommandsOnlyWhenTold) {
  const std::string queue = " --queue open/q ";
  serve("-j 1" + queue, as("daemon") + "./fairfeed");
  expect_refused(as("bin") + "./fairfeed submit" + queue + "-- id -un", "--run-others");
  kill_server();
  serve("-j 1 --run-others" + queue, as("daemon") + "./fairfeed");
  EXPECT_EQ(
      ok(fmt::format("{0}./fairfeed submit{1}-- id -un && {0}./fairfeed logs -f 1{1}", as("bin"), queue)),
      "1\ndaemon");
}

TEST_F(Accounts, AJobThatRunsAsNobodyReachesOnlyItsOwnProcesses) {
  constexpr int asks_for_the_version = 1;
  if (::syscall(SYS_landlock_create_ruleset, nullptr, 0, asks_for_the_version) < 6 ||
      sh("unshare -m true").code != 0)
    GTEST_SKIP() << "this needs the Landlock of Linux 6.12, and all of root's capabilities";
  serve("-j 2");
  const auto submit = [&](const std::string& user, const std::string& script) {
    ok(fmt::format("fairfeed token create --role user --user {} >token", user));
    ok(fmt::format("cd open && fairfeed submit --queue ../shared --token-file ../token --shell -- '{}'",
                   script));
  };
  submit("ann", "echo $$ >pid; sleep 600");
  ASSERT_TRUE(eventually([&] { return read("open/pid").ends_with('\n'); }));
  submit("bob",
         "sleep 600 & for pid in $(cat pid) $!; do "
         "grep -aqs FAIRFEED_USER /proc/$pid/environ; seen=$?; kill $pid 2>/dev/null; echo $seen $?; done");
  EXPECT_EQ(ok("fairfeed logs -f 2"), "2 1\n0 0");
  ok("fairfeed cancel 1");
  EXPECT_TRUE(eventually([&] { return total()["running"] == 0; }));
}

TEST_F(Accounts, ATokenThatSharesNobodyWithAnotherUsersIsWarnedOf) {
  const std::string create = "fairfeed token create 2>&1 --role ";
  for (const std::string flags : {"user --user ann", "user --user ann", "worker", "user --account daemon"})
    EXPECT_THAT(ok(create + flags), testing::Not(HasSubstr("nobody"))) << flags;
  EXPECT_THAT(ok(create + "user --user bob"), HasSubstr("both run as `nobody`"));
}

TEST_F(Accounts, OneUsersConnectionsAreLimited) {
  serve();
  Process hog{[&] {
    if (::setuid(1) != 0) throw std::runtime_error("cannot become daemon");
    std::vector<os::Descriptor> held(256);
    for (os::Descriptor& socket : held) socket = os::connect_to(path() / "shared/api.sock");
    write("open/held", "\n");
    ::pause();
  }};
  await_lines("open/held", 1);
  EXPECT_NE(sh(as("daemon") + "./fairfeed status").code, 0);
  ok(as("bin") + "./fairfeed status");
}

}  // namespace
}  // namespace fairfeed::test
