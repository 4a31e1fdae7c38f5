// What the dashboard asks of the server. web/test has the page itself.
#include "support/team.h"

namespace fairfeed::test {
namespace {

class Dashboard : public OnEitherStore {
 protected:
  std::string session_for(const std::string& token) {
    return api("POST", "/internal/session", {}, api("POST", "/internal/links", {}, token)["code"])["token"];
  }

  std::string make_token(const std::string& role, const std::string& user) {
    return api("POST", "/v1/tokens", {{"role", role}, {"user", user}})["token"];
  }

  std::vector<int> ids_in(const std::string& query, const std::string& token = "") {
    std::vector<int> ids;
    for (const Json& job : Json(api("GET", "/v1/jobs?" + query, {}, token)["jobs"])) ids.push_back(job["id"]);
    return ids;
  }

  std::string http_status(const std::string& flags, const std::string& path) {
    return ok(fmt::format("curl -s -o reply -w '%{{http_code}}' {} {}{}", flags, url, path));
  }
};
INSTANTIATE_TEST_SUITE_P(Contract, Dashboard, both_stores);

TEST_P(Dashboard, ALinkSignsItsCallerInOnceAndTheSessionOutlastsARestart) {
  expect_refused("fairfeed pause >&2; fairfeed dashboard", "serve", 3);
  serve();
  const std::string link = ok("fairfeed dashboard");
  ASSERT_THAT(link, testing::MatchesRegex("http://127.0.0.1:[0-9]+/#sign-in=ff_[0-9a-f]{64}"));
  EXPECT_THAT(ok("curl -sf " + link), HasSubstr("<title>fairfeed</title>"));
  const std::string code = link.substr(link.find('=') + 1);
  EXPECT_EQ(status_of("GET", "/v1/status", "", code), 403);
  const std::string session = api("POST", "/internal/session", {}, code)["token"];
  EXPECT_EQ(status_of("POST", "/internal/session", "", code), 401);

  server->send(SIGTERM);
  server->wait();
  serve("-j 0 --listen 127.0.0.1:0 --public-url https://jobs.example/queue");
  EXPECT_EQ(api("GET", "/internal/session", {}, session)["role"], "admin");
  EXPECT_THAT(ok("fairfeed dashboard"), testing::StartsWith("https://jobs.example/queue/#sign-in="));
  EXPECT_THAT(
      ok(fmt::format("FAIRFEED_TOKEN={} fairfeed dashboard --server {}", make_token("user", "ann"), url)),
      testing::StartsWith(url + "/#sign-in="));
  api("DELETE", "/internal/session", {}, session);
  EXPECT_EQ(status_of("GET", "/v1/status", "", session), 401);
}

TEST_P(Dashboard, ASessionCanDoNoMoreThanItsCallerAndEndsWithTheirToken) {
  serve();
  add("ann", 1);
  add("bob", 1);
  const std::string ann = session_for(make_token("user", "ann"));
  const std::string admin = session_for("");
  EXPECT_EQ(api("POST", "/v1/boost", {{"ids", {1}}}, ann)["matched"], 1);
  EXPECT_EQ(status_of("POST", "/v1/cancel", R"({"ids": [2]})", ann), 404);
  EXPECT_THAT(ids_in("before=99&search=p", ann), ElementsAre(1));
  EXPECT_EQ(api("GET", "/v1/status?search=AN", {}, ann)["users"].at(0)["oldest_job"], 1);
  EXPECT_EQ(api("GET", "/v1/status?search=bo", {}, ann)["users"].at(0)["oldest_job"], nullptr);
  for (const char* path : {"/v1/pause", "/v1/share", "/internal/what-if"})
    EXPECT_EQ(status_of("POST", path, "{}", ann), 403) << path;
  for (const char* path : {"/v1/jobs", "/v1/tokens", "/internal/links", "/v1/lease", "/internal/boards"})
    EXPECT_EQ(status_of("POST", path, "{}", admin), 403) << path;
  EXPECT_EQ(status_of("POST", "/internal/session", "", admin), 401);
  EXPECT_EQ(status_of("POST", "/internal/links", "", make_token("worker", "w")), 403);

  api("DELETE", "/v1/tokens/1");
  EXPECT_EQ(status_of("GET", "/v1/status", "", ann), 401);
  EXPECT_EQ(status_of("GET", "/v1/status", "", admin), 200);
}

TEST_P(Dashboard, AnotherSiteOrNameIsRefusedEvenWithAToken) {
  serve("-j 0 --listen 127.0.0.1:0 --public-url https://Jobs.example:443/queue");
  const std::string token = "-H 'Authorization: Bearer " + make_token("admin", "root") + "' ";
  for (const std::string& header : {"Origin: " + url, std::string{"Origin: https://jobs.example"},
                                    std::string{"Host: jobs.example"}, std::string{"Host: LOCALHOST:9"}})
    EXPECT_EQ(http_status(fmt::format("{}-X POST -H '{}'", token, header), "/v1/resume"), "200") << header;
  for (const char* header :
       {"Origin: http://127.0.0.1:1", "Origin: null", "Origin: http://jobs.example", "Host: other.example",
        "Host: 127.0.0.1.other.example", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site"})
    EXPECT_EQ(http_status(fmt::format("{}-X POST -H '{}'", token, header), "/v1/pause"), "403") << header;
  EXPECT_EQ(http_status("-H 'Host: other.example'", "/"), "403");
  EXPECT_EQ(http_status("-H 'Sec-Fetch-Site: cross-site'", "/"), "200");
  if (in_a_folder()) {
    EXPECT_THAT(ok("curl -s --unix-socket shared/api.sock -X POST -H 'Origin: http://x' http://x/v1/pause"),
                HasSubstr("needs a token"));
  }
  EXPECT_EQ(api("GET", "/v1/status")["paused"], false);
  EXPECT_THAT(ok("curl -sI " + url),
              HasSubstr("Content-Security-Policy: default-src 'none'; script-src 'self';"));
  expect_refused("fairfeed serve --listen 127.0.0.1:0 --public-url jobs.example", "write a URL like");
}

TEST_P(Dashboard, JobsAreFoundNewestFirstByTextAndByHowTheyEnded) {
  serve("-j 0 --backoff 0");
  add("ann", 3, {{"retries", 1}});
  api("POST", "/v1/jobs", {{"jobs", {{{"payload", "Resize cat.png"}, {"batch", "night"}, {"at", 4e9}}}}});
  for (int attempt = 0; attempt < 5; ++attempt) {
    const Json leased = lease().at(0);
    attempt == 3 ? complete(leased) : api("POST", "/v1/fail", {{"leases", {leased["lease"]}}});
  }
  lease();
  add("bob", 4'500, {{"need", {{"gpus", 1}}}});

  EXPECT_THAT(ids_in("before=9999&state=failed"), ElementsAre(1));
  EXPECT_THAT(ids_in("before=9999&state=done&user=ann"), ElementsAre(2));
  EXPECT_THAT(ids_in("before=9999&state=running"), ElementsAre(3));
  EXPECT_THAT(ids_in("before=9999&user=ann"), ElementsAre(3, 2, 1));
  EXPECT_THAT(ids_in("before=9999&batch=night"), ElementsAre(4));
  EXPECT_THAT(ids_in("search=NIGH"), ElementsAre(4));
  EXPECT_EQ(api("GET", "/v1/jobs?before=9999&search=resize"), Json::parse(R"({"jobs": [], "next": 505})"));
  EXPECT_THAT(ids_in("before=505&search=resize"), ElementsAre(4));
  EXPECT_EQ(api("GET", "/v1/jobs?before=7&limit=2")["next"], 5);
  EXPECT_EQ(status_of("GET", "/v1/jobs?before=7&after=1", ""), 400);
}

TEST_P(Dashboard, TheTreeHasEachNodesUsageAndLimits) {
  write("tree.toml", R"(root = "users"
    demand = { cpus = 1 }
    node.users = { order = "fair_share", by = "user", shares = { bob = 4 }, limit = { cpus = 8 }, each = "batches" }
    node.batches = { order = "partitioned", by = "batch", rate = "600/m" })");
  serve("-j 0 --policy tree.toml");
  add("ann", 2, {{"batch", "secret"}});
  add("bob", 2);
  lease({{"max", 3}});
  const Json tree = api("GET", "/internal/tree");
  EXPECT_EQ(tree["root"]["held"], Json({{"cpus", 3}}));
  EXPECT_EQ(tree["root"]["limit"], Json({{"cpus", 8}}));
  EXPECT_EQ(tree["children"].at(1)["usage"].get<double>() - tree["children"][0]["usage"].get<double>(),
            0.5 - 1);
  EXPECT_EQ(tree["children"][0]["rates"], Json::array({10}));
  EXPECT_EQ(api("GET", "/internal/tree?limit=1")["count"], 2);

  const auto look = [&](const std::string& token) {
    return client::Link{address(token)}.send("GET", "/internal/tree", {{"path", R"(["ann"])"}}, "");
  };
  EXPECT_THAT(look(make_token("user", "ann")), HasSubstr("secret"));
  EXPECT_THROW(look(make_token("user", "bob")), QueueError);
  EXPECT_EQ(status_of("GET", "/internal/tree?path=ann", ""), 400);
}

TEST_P(Dashboard, TheLatestFailuresAreByTimeAndOnlyTheCallersOwn) {
  serve("-j 1");
  for (const char* user : {"ann", "bob", "ann"})
    sh(fmt::format("fairfeed submit --wait --user {} -- false", user));
  sh("fairfeed retry 1 && fairfeed wait 1");
  const auto failures = [&](const std::string& token) {
    std::vector<int> ids;
    for (const Json& job : Json(api("GET", "/internal/failures?limit=3", {}, token)["jobs"]))
      ids.push_back(job["id"]);
    return ids;
  };
  EXPECT_THAT(failures(""), ElementsAre(1, 3, 2));
  const std::string ann = session_for(make_token("user", "ann"));
  EXPECT_THAT(failures(ann), ElementsAre(1, 3));
  ok("fairfeed pause && fairfeed retry 3");
  EXPECT_THAT(failures(ann), ElementsAre(1));
  EXPECT_EQ(status_of("DELETE", "/internal/shares?user=ann", "", ann), 403);
}

TEST_P(Dashboard, AWhatIfAgreesWithTheSimulatorAndChangesNothing) {
  serve("-j 0 --policy fifo");
  const std::string fair = R"(node.users = { order = "fair_share", by = "user" })";
  EXPECT_EQ(status_of("POST", "/internal/what-if", Json{{"text", fair}}.dump()), 409);
  add("flood", 20);
  add("ann", 2);
  next_users(22);
  const Json replay = api("POST", "/internal/what-if", {{"text", fair}});
  write("edited.toml", fair);
  const Json simulated = Json::parse(
      ok("fairfeed simulate --from-queue \"$FAIRFEED_QUEUE\" --policy fifo --policy edited.toml --json"));
  for (const std::size_t policy : {0U, 1U}) {
    for (const std::size_t user : {0U, 1U})
      EXPECT_EQ(replay["policies"][policy]["users"][user],
                simulated["policies"][policy + 1]["users"].at(replay["users"][user].get<std::string>()));
  }
  EXPECT_EQ(api("GET", "/v1/policy")["name"], "fifo");
  EXPECT_EQ(status_of("POST", "/internal/what-if", R"({"text": "order = 1"})"), 400);
  EXPECT_EQ(
      status_of("POST", "/internal/what-if",
                Json{{"text", R"(node.n = { order = "fair_share", by = "user", charge = "size" })"}}.dump()),
      409);
}

TEST_P(Dashboard, AWhatIfKeepsToWhatTheWorkersHad) {
  serve("-j 4 --has gpus=1");
  ok("for job in 1 2 3; do fairfeed submit --batch b --need gpus=1 -- sleep 0.3; done; fairfeed submit "
     "--batch b -- sleep 0.3");
  ok("fairfeed wait --batch b");
  const Json replay = api("POST", "/internal/what-if", {{"text", R"(node.all = { order = "fifo" })"}});
  EXPECT_THAT(replay["remarks"][0].get<std::string>(), HasSubstr("with gpus=1"));
  EXPECT_GE(replay["policies"][1]["makespan_s"], 0.9);
}

}  // namespace
}  // namespace fairfeed::test
