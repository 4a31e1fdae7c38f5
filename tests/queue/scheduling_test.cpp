// Who gets what over the API, and the cases that other queues have got wrong.
#include <thread>

#include "api/routes.h"
#include "support/scale.h"
#include "support/team.h"

namespace fairfeed::test {
namespace {

using Leasing = OnEitherStore;
INSTANTIATE_TEST_SUITE_P(Contract, Leasing, both_stores);
using Api = Team;

constexpr const char* one_slot = "demand = { slots = 1 }\nnode.all = { limit = { slots = 1 } }\n";

TEST_P(Leasing, ANewcomerIsNextBehindAHundredThousand) {
  serve();
  const std::vector<Queue::Job> flood(scaled(100'000), {.payload = "p", .user = "flood"});
  EXPECT_EQ(Queue{address()}.submit(flood).back(), flood.size());
  EXPECT_EQ(next_users(2), "ff");
  add("newcomer", 1);
  EXPECT_EQ(next_users(2), "nf");
}

TEST_P(Leasing, AnExpiredLeaseFreesItsLimitAndItsLateResultChangesNothing) {
  write("one.toml", one_slot);
  serve("-j 0 --policy one.toml");
  add("ann", 2);
  const Json dead = lease({{"duration", 0.5}}).at(0);
  EXPECT_EQ(why(2)["cause"], "limit");
  const Json again = lease().at(0);
  EXPECT_EQ(Json({again["id"], again["attempt"]}), Json({1, 2}));
  EXPECT_EQ(complete(dead)["stale"].size(), 1);
  EXPECT_EQ(lease(Json::object()).size(), 0);
  EXPECT_EQ(complete(again)["stale"].size(), 0);
  EXPECT_EQ(lease({{"max", 5}}).size(), 1);
  EXPECT_EQ(complete(again)["stale"].size(), 1);
  EXPECT_EQ(job(1)["attempts"][0]["ending"], "lost");
  EXPECT_EQ(total()["done"], 1);
}

TEST_P(Leasing, ARetryBlocksNoOneAndReturnsToItsOldPlace) {
  serve("-j 0 --backoff 1s");
  add("ann", 4, {{"retries", 1}});
  api("POST", "/v1/fail", {{"leases", {lease().at(0)["lease"]}}, {"reason", "no network"}});
  EXPECT_EQ(why(1)["cause"], "backoff");
  EXPECT_EQ(lease().at(0)["id"], 2);
  ASSERT_TRUE(becomes(1, "queued"));
  const Json second = lease().at(0);
  EXPECT_EQ(second["id"], 1);
  api("POST", "/v1/fail", {{"leases", {second["lease"]}}, {"reason", "still none"}});
  EXPECT_EQ(Json({job(1)["state"], job(1)["reason"]}), Json({"failed", "still none"}));

  EXPECT_EQ(api("POST", "/v1/retry", {{"user", "ann"}})["changed"], 1);
  EXPECT_EQ(lease().at(0)["attempt"], 3);
}

TEST_P(Leasing, APollThatHangsUpSpendsNoAttempt) {
  serve("-j 0 --listen 127.0.0.1:0");
  Process& gone = spawn(fmt::format("curl -s -X POST -H 'Authorization: Bearer {}' {}/v1/lease?wait=50",
                                    ok("fairfeed token create --role worker"), url));
  ASSERT_TRUE(eventually([&] { return api("GET", "/v1/status")["workers"]["count"] == 1; }));
  gone.send(SIGKILL);
  gone.wait();
  add("ann", 1);
  EXPECT_EQ(lease(Json::object()).at(0)["attempt"], 1);
}

TEST_P(Leasing, JobsWhoseAnswerWasLostGoBackAtOnce) {
  serve();
  add("ann", 3);
  lease({{"poll", 7}});
  lease({{"poll", 8}});
  kill_server();
  serve();
  const std::string stranger = api("POST", "/v1/tokens", {{"role", "worker"}})["token"];
  EXPECT_EQ(api("POST", "/v1/lease", {{"unanswered", {7, 8}}}, stranger)["jobs"].at(0)["id"], 3);
  const Json again = lease({{"unanswered", {7}}, {"max", 9}});
  ASSERT_EQ(again.size(), 1);
  EXPECT_EQ(again[0]["id"], 1);
  EXPECT_EQ(job(1)["attempts"].size(), 0);
}

TEST_P(Leasing, AWorkerGetsOnlyWhatFitsAndAWideJobIsNotStarved) {
  serve();
  add("ann", 1, {{"need", {{"gpus", 4}}}});
  add("ann", 1, {{"need", {{"gpus", 1}}}});
  add("ann", 1, {{"need", {{"gpus", 2}}}});
  add("ann", 50, {{"need", {{"gpus", 1}}}});
  const Json offer{{"worker", "w"}, {"has", {{"gpus", 2}}}, {"max", 9}};
  EXPECT_EQ(lease(Json::object()).size(), 0);
  Json held = lease(offer);
  ASSERT_EQ(held.size(), 2);
  EXPECT_EQ(Json({held[0]["devices"]["gpus"][0], held[1]["devices"]["gpus"][0]}), Json({0, 1}));
  EXPECT_EQ(why(1)["cause"], "no_worker");

  int small = 0;
  for (; held[0]["id"] != 3; ++small) {
    complete(held[0]);
    held.erase(0);
    for (const Json& leased : lease(offer)) held.push_back(leased);
  }
  EXPECT_LE(small, 12);
  EXPECT_EQ(held[0]["devices"]["gpus"], Json({0, 1}));
}

TEST_P(Leasing, ChangesReachTheBacklogAtOnceAndOutlastARestart) {
  write("bad.toml", "[node.x]\norder = \"fairshare\"\n");
  write("teams.toml", "[node.x]\norder = \"fair_share\"\nby = \"user\"\ncharge = \"size\"\n");
  serve("-j 0 --policy fair");
  add("ann", 300);
  add("bob", 300);
  EXPECT_EQ(next_users(4), "abab");
  EXPECT_EQ(api("POST", "/v1/share", {{"user", "bob"}, {"share", 3}})["share"], 3);
  EXPECT_EQ(next_users(8), "abbbabbb");
  api("POST", "/v1/pause", {{"user", "bob"}});
  EXPECT_EQ(next_users(3), "aaa");
  ok("fairfeed boost 250");
  ok("fairfeed pause");
  kill_server();

  serve();
  EXPECT_EQ(why(250)["cause"], "paused");
  EXPECT_EQ(lease(Json::object()).size(), 0);
  api("POST", "/v1/resume");
  const Json boosted = lease().at(0);
  EXPECT_EQ(boosted["id"], 250);
  ok("fairfeed resume --user bob");
  expect_refused("fairfeed policy apply bad.toml", "bad.toml:2:9");
  expect_refused("fairfeed policy apply teams.toml", "could not run");
  EXPECT_EQ(status_of("PUT", "/v1/policy", R"({"text": "nonsense"})"), 400);
  EXPECT_EQ(api("GET", "/v1/policy")["name"], "fair");

  api("PUT", "/v1/policy", {{"text", one_slot}});
  EXPECT_EQ(lease(Json::object()).size(), 0) << "the job that is running counts";
  complete(boosted);
  EXPECT_EQ(next_users(5), "aaaaa");
  EXPECT_EQ(api("POST", "/v1/cancel", {{"user", "ann"}})["changed"], 287);
  EXPECT_EQ(next_users(2), "bb");
}

TEST_P(Leasing, JobsWaitForTheirTimeAndForOthers) {
  serve();
  add("ann", 2);
  add("ann", 1, {{"after", {1, 2}}});
  add("ann", 1, {{"after", {3}}});
  ok("fairfeed submit --payload p --at 1s && fairfeed submit --payload p --at 2099-01-01");
  EXPECT_EQ(Json({why(3)["cause"], why(6)["cause"]}), Json({"after", "at"}));
  EXPECT_EQ(next_users(2), "aa");
  api("POST", "/v1/fail", {{"leases", {lease().at(0)["lease"]}}});
  ASSERT_TRUE(becomes(4, "failed"));
  EXPECT_THAT(job(4)["reason"].get<std::string>(), HasSubstr("job 3, which it comes after"));
  EXPECT_EQ(lease().at(0)["id"], 5);

  ok("fairfeed retry --user ann");
  EXPECT_EQ(job(4)["state"], "held");
  EXPECT_EQ(next_users(2), "aa");
  EXPECT_EQ(api("POST", "/v1/wait", {{"user", "ann"}}),
            Json({{"done", 4}, {"failed", 0}, {"cancelled", 0}, {"next", nullptr}}));
}

TEST_P(Leasing, WhyGivesTheSimulatorsEstimate) {
  write("timed.toml",
        "node.u = { order = \"fair_share\", by = \"user\", charge = \"runtime\", burst = 0 }\n");
  serve("-j 0 --policy timed.toml");
  add("ann", 10, {{"labels", {{"estimate", "1h"}}}});
  add("bob", 10, {{"labels", {{"estimate", "1h"}}}});
  lease({{"worker", "w"}, {"seats", 1}});
  const Json third = why(13);
  EXPECT_EQ(third["jobs_before"], 4);
  EXPECT_NEAR(third["starts_in"].get<double>(), 5 * 3'600, 60);
  EXPECT_THAT(ok("fairfeed why 2"), HasSubstr(R"("bob" is ahead, with a usage of)"));
  EXPECT_THAT(ok("fairfeed submit --dry-run --user cy --payload p"),
              HasSubstr("The only one of the slots is held"));
  EXPECT_EQ(api("POST", "/v1/forecast", {{"payload", "p"}, {"after", {1}}})["cause"], "after");
  EXPECT_EQ(total()["queued"], 19);
}

TEST_P(Leasing, AnUploadIsSeenWholeOrNotAtAll) {
  serve();
  const Json part = std::vector<Json>(600, {{"payload", "p"}});
  const Json first = api("POST", "/v1/uploads")["upload"];
  const Json second = api("POST", "/v1/uploads")["upload"];
  for (const Json& upload : {first, second, first})
    api("POST", "/v1/jobs", {{"upload", upload}, {"jobs", part}});
  kill_server();
  serve();
  EXPECT_EQ(lease(Json::object()).size(), 0);
  EXPECT_EQ(status_of("GET", "/v1/jobs/1", ""), 404);
  api("DELETE", "/v1/uploads/" + second.dump());
  EXPECT_EQ(api("POST", "/v1/uploads/" + first.dump() + "/commit")["admitted"], true);
  EXPECT_EQ(total()["queued"], 1'200);
  EXPECT_EQ(api("GET", "/v1/jobs?after=599&limit=2")["jobs"][1]["id"], 1'201);
}

TEST_F(Api, TheOpenApiFileHasEveryRouteAndNoOther) {
  std::vector<std::string> described;
  for (const auto& route : openapi()["paths"].items()) {
    for (const auto& operation : route.value().items()) {
      described.push_back(operation.key() + std::regex_replace(route.key(), std::regex{"\\{.*\\}"}, "{}") +
                          operation.value()["tags"][0].get<std::string>());
    }
  }
  std::vector<std::string> served;
  for (const api::Route& route : api::all_routes()) {
    if (route.path.starts_with("/internal/")) continue;
    const std::map<std::string_view, std::string> verbs{
        {"GET", "get"}, {"POST", "post"}, {"PUT", "put"}, {"DELETE", "delete"}};
    served.push_back(verbs.at(route.method) + std::string{route.path} +
                     std::array{"anyone", "user", "worker", "admin"}.at(static_cast<std::size_t>(route.who)));
  }
  EXPECT_THAT(served, testing::UnorderedElementsAreArray(described));

  serve();
  EXPECT_EQ(api("GET", "/v1/openapi.json"), openapi());
  add("ann", 1);
  api("GET", "/v1/ping");
  api("POST", "/v1/boost", {{"ids", {1}}});
  api("POST", "/v1/heartbeat", {{"leases", {lease().at(0)["lease"]}}});
  api("DELETE", "/internal/boards/" +
                    std::filesystem::path{api("POST", "/internal/boards")["folder"].get<std::string>()}
                        .filename()
                        .string());
  expect_valid(
      Json::parse(ok("curl -s --unix-socket shared/api.sock http://x/v1/jobs -d '{\"jobs\": [{}]}'")),
      openapi()["components"]["schemas"]["Error"], "a refusal");
}

}  // namespace
}  // namespace fairfeed::test
