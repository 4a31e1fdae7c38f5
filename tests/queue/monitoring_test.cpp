// What Prometheus, a load balancer, systemd and a collector of logs see of a server.
#include <sys/socket.h>
#include <sys/un.h>

#include "support/team.h"

namespace fairfeed::test {
namespace {

class Monitoring : public OnEitherStore {
 protected:
  std::string probe(const std::string& path) { return ok("curl -s -w '%{http_code}' " + url + path); }
};
INSTANTIATE_TEST_SUITE_P(Contract, Monitoring, both_stores);

TEST_P(Monitoring, MetricsPassPromtoolAndNameAFewUsers) {
  serve("-j 0 --listen 127.0.0.1:0");
  add("odd \"name\" \\ é\nsecond line", 5);
  for (int user = 0; user < 80; ++user) add(fmt::format("u{}", user), 1);
  next_users(3);
  api("POST", "/v1/fail", {{"leases", {lease().at(0)["lease"]}}});

  EXPECT_THAT(probe("/metrics"), testing::EndsWith("401"));
  const std::string scrape =
      "curl -sf -H \"Authorization: Bearer $(fairfeed token create --role user)\" " + url + "/metrics";
  ASSERT_TRUE(eventually(
      [&] { return ok(scrape + " | tee metrics").find("user_service_ratio{") != std::string::npos; }));
  EXPECT_EQ(sh("promtool check metrics <metrics 2>&1").out, "");
  EXPECT_THAT(lines_of(read("metrics")),
              testing::IsSupersetOf(
                  {R"(fairfeed_jobs{state="queued"} 81)", R"(fairfeed_attempts_total{result="done"} 3)",
                   R"(fairfeed_attempts_total{result="failed"} 1)", "fairfeed_users 81",
                   R"(fairfeed_user_queued_jobs{user="odd \"name\" \\ é\nsecond line"} 4)"}));
  EXPECT_EQ(ok("grep -o 'user=.*}' metrics | sort -u | wc -l"), "50");
  EXPECT_THAT(ok(scrape + " -o /dev/null -w '%{content_type}'"), HasSubstr("text/plain; version=0.0.4"));
}

TEST_P(Monitoring, SystemdIsToldWhenItIsReadyAndWhenItStops) {
  const os::Descriptor supervisor{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "cannot make a socket"};
  sockaddr_un address{.sun_family = AF_UNIX};
  (path() / "notify").string().copy(address.sun_path, sizeof address.sun_path - 1);
  ASSERT_EQ(::bind(supervisor.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  const auto told = [&] {
    std::array<char, 64> state{};
    ::recv(supervisor.get(), state.data(), state.size() - 1, 0);
    return std::string{state.data()};
  };

  Process& started = spawn("env NOTIFY_SOCKET=$PWD/notify fairfeed serve -j 1");
  EXPECT_EQ(told(), "READY=1");
  EXPECT_EQ(api("GET", "/v1/status")["serving"], true);
  EXPECT_EQ(
      ok("fairfeed wait $(fairfeed submit --shell -- 'echo ${NOTIFY_SOCKET-none}') >&2; fairfeed logs 1"),
      "none");
  started.send(SIGTERM);
  EXPECT_EQ(told(), "STOPPING=1");
  EXPECT_EQ(started.wait(), 0);
}

TEST_P(Monitoring, EachLineOfAJsonLogIsAnObject) {
  Process& started = spawn("fairfeed serve -j 1 --log-format json");
  await_lines("spawned.log", 1);
  ok("fairfeed wait $(fairfeed submit -- true)");
  started.send(SIGTERM);
  started.wait();
  EXPECT_EQ(sh("fairfeed work --log-format json -j none 2>>spawned.log").code, 2);
  const std::string said = ok(
      R"(jq -r '(.time | sub("\\.\\d{3}Z$"; "Z") | fromdate | now - . | fabs < 600), .level + " " + .message' spawned.log)");
  EXPECT_THAT(said, testing::AllOf(HasSubstr("true\ninfo serving "), HasSubstr("true\nerror "),
                                   Not(HasSubstr("false"))));
  expect_refused("fairfeed serve --log-format xml", "json");
}

using Probes = Team;

TEST_F(Probes, AServerThatIsDrainingIsAliveButNotReady) {
  serve("-j 1 --listen 127.0.0.1:0");
  const std::string both = "curl -s -w '%{http_code} ' " + url + "/healthz " + url + "/readyz";
  EXPECT_EQ(ok(both), "ok\n200 ok\n200 ");
  ok("fairfeed submit -- sleep 600");
  ASSERT_TRUE(becomes(1, "running"));
  server->send(SIGTERM);
  EXPECT_TRUE(eventually([&] { return ok(both) == "ok\n200 stopping\n503 "; }));
}

TEST_F(Probes, SoIsOneThatHasLostItsDatabase) {
  Postgres& postgres = use_postgres();
  serve("-j 0 --listen 127.0.0.1:0");
  const std::string both = "curl -s -w '%{http_code} ' " + url + "/healthz " + url + "/readyz";
  postgres.stop(SIGINT);
  EXPECT_TRUE(eventually([&] { return ok(both) == "ok\n200 the database cannot be reached\n503 "; }));
  postgres.start();
  EXPECT_TRUE(eventually([&] { return ok(both) == "ok\n200 ok\n200 "; }));
}

}  // namespace
}  // namespace fairfeed::test
