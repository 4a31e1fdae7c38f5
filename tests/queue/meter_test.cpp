// Service against entitlement, and the life of a sign-in, on a clock that the test moves.
#include <gmock/gmock.h>

#include "api/frontend.h"
#include "job/fields.h"
#include "queue/what_if.h"
#include "store/queue.h"
#include "store/tokens.h"
#include "support/scratch.h"

namespace fairfeed::test {
namespace {

using namespace std::chrono_literals;

class OnAClock : public testing::Test {
 protected:
  using Json = job::Json;

  Json ask(const std::string& method, const std::string& path, const Json& body = Json::object(),
           const std::string& secret = "") {
    Json reply;
    service.accept(
        {method,
         path,
         {},
         body.dump(),
         secret.empty() ? service.local_caller("root") : service.caller_with(store::hash_of(secret))},
        [&](const api::Reply& given) { reply = Json::parse(given.body); });
    while (reply.is_null()) service.turn(now);
    return reply;
  }

  void submit(const std::string& user, std::size_t count, Json like = Json::object()) {
    like.update({{"user", user}, {"payload", "p"}});
    ASSERT_TRUE(ask("POST", "/v1/jobs", {{"jobs", std::vector(count, like)}}).contains("ids"));
  }

  void share_by_jobs() {
    ask("PUT", "/v1/policy", {{"text", R"(node.users = { order = "fair_share", by = "user" })"}});
  }

  void pass(core::Duration time) {
    now = {now.steady + time, now.wall + time};
    service.turn(now);
  }

  void serve(int count) {
    Json leases;
    for (const Json& job : Json(ask("POST", "/v1/lease", {{"max", count}})["jobs"]))
      leases.push_back(job["lease"]);
    ask("POST", "/v1/complete", {{"leases", leases}});
  }

  /// Of the last sample, by user: service, entitlement and jobs queued.
  std::map<std::string, std::vector<double>> latest() {
    std::map<std::string, std::vector<double>> users;
    for (const Json& user : Json(ask("GET", "/internal/activity")["samples"].back()["users"]))
      users[user[0]] = {user[1], std::round(user[2].get<double>() * 1e6) / 1e6, user[3]};
    return users;
  }

  Scratch folder;
  store::Database database = store::open_queue(folder.path());
  queue::Now now = queue::Now::read();
  api::Frontend service{database, {.folder = folder.path(), .owner = "root", .serving = true}, now};
};

using Parts = std::map<std::string, std::vector<double>>;

TEST_F(OnAClock, WhatIsServedIsDueToThoseWhoWaitLevelByLevel) {
  ask("PUT", "/v1/policy", {{"text", R"(root = "teams"
    node.teams = { order = "fair_share", by = "team", shares = { big = 3 }, each = "users" }
    node.users = { order = "fair_share", by = "user" })"}});
  submit("ann", 100, {{"labels", {{"team", "big"}}}});
  submit("bob", 100, {{"labels", {{"team", "big"}}}, {"need", {{"gpus", 1}}}});
  submit("cat", 100, {{"labels", {{"team", "small"}}}});
  pass(2s);
  serve(80);
  pass(2s);
  EXPECT_EQ(latest(), (Parts{{"ann", {60, 30, 40}}, {"bob", {0, 30, 100}}, {"cat", {20, 20, 80}}}));

  const Json activity = ask("GET", "/internal/activity");
  EXPECT_EQ(activity["unit"], "jobs");
  EXPECT_EQ(activity["short"], Json::parse(R"([{"user": "bob", "service": 0, "entitlement": 30}])"));
  EXPECT_DOUBLE_EQ(activity["fairness"], 80.0 * 80 / (80 * (60.0 * 60 / 30 + 20)));
  EXPECT_EQ(activity["samples"].back()["queued"], 220);

  for (const char* user : {"ann", "bob", "cat"}) ask("POST", "/v1/cancel", {{"user", user}});
  pass(2s);
  EXPECT_EQ(ask("GET", "/internal/activity")["fairness"], 1);
  pass(2h);
  EXPECT_EQ(ask("GET", "/internal/activity")["samples"].back()["users"].size(), 0);
}

TEST_F(OnAClock, OneWhoGetsAllThatTheyAskForIsNotShort) {
  share_by_jobs();
  submit("flood", 100);
  pass(2s);
  submit("light", 2);
  serve(50);
  pass(2s);
  EXPECT_EQ(latest(), (Parts{{"flood", {48, 48, 52}}, {"light", {2, 2, 0}}}));
  EXPECT_EQ(ask("GET", "/internal/activity")["fairness"], 1);
}

TEST_F(OnAClock, RunTimeCountsWhileAJobRuns) {
  ask("PUT", "/v1/policy",
      {{"text", R"(node.users = { order = "fair_share", by = "user", charge = "runtime" })"}});
  submit("ann", 2);
  submit("bob", 2);
  const Json lease = ask("POST", "/v1/lease")["jobs"][0]["lease"];
  pass(2s);
  pass(10s);
  EXPECT_EQ(latest(), (Parts{{"ann", {10, 5, 1}}, {"bob", {0, 5, 2}}}));
  EXPECT_EQ(ask("GET", "/internal/activity")["short"].size(), 0) << "one job's turn is no unfairness";
  pass(1s);
  ask("POST", "/v1/complete", {{"leases", {lease}}});
  pass(1s);
  EXPECT_EQ(latest(), (Parts{{"ann", {1, 0.5, 1}}, {"bob", {0, 0.5, 2}}}));
}

TEST_F(OnAClock, UnderTheDefaultPolicyAWideJobCountsForMore) {
  submit("wide", 1, {{"need", {{"gpus", 3}}}});
  submit("narrow", 1, {{"need", {{"gpus", 1}}}});
  ask("POST", "/v1/lease", {{"worker", "w"}, {"has", {{"gpus", 4}}}, {"seats", 4}, {"max", 4}});
  pass(2s);
  pass(10s);
  EXPECT_EQ(latest(), (Parts{{"narrow", {10, 10, 0}}, {"wide", {30, 30, 0}}}));
  EXPECT_EQ(ask("GET", "/internal/activity")["is_mixed"], false);
}

TEST_F(OnAClock, EachSpanKeepsAFewHundredSamplesThatAddUpAndAnIdleQueueTakesNone) {
  share_by_jobs();
  submit("ann", 1'000);
  for (int step = 0; step < 500; ++step) {
    serve(1);
    pass(3s);
  }
  for (const auto& [span, served] : {std::pair{600, 201}, {7'200, 500}, {86'400, 500}}) {
    const Json samples = ask("GET", "/internal/activity", {{"span", span}})["samples"];
    double sum = 0;
    for (const Json& sample : samples) sum += sample["users"][0][1].get<double>();
    EXPECT_EQ(sum, served);
    EXPECT_LE(samples.size(), 300);
  }
  for (int step = 0; step < 5; ++step) pass(1min);
  EXPECT_GT(service.next_timer(), now.steady + 10min);
}

TEST_F(OnAClock, ALongerSampleHasWhatWasQueuedAtItsEnd) {
  submit("ann", 3, {{"at", 4e9}});
  pass(2s);
  ask("POST", "/v1/cancel", {{"user", "ann"}});
  pass(2s);
  EXPECT_EQ(ask("GET", "/internal/activity", {{"span", 7'200}})["samples"].back()["users"],
            Json::parse(R"([["ann", 0, 0, 0, 0]])"));
}

TEST_F(OnAClock, ALinkLastsTenMinutesAndASessionTwelveHours) {
  const std::string late = ask("POST", "/internal/links")["code"];
  pass(1s);
  const std::string timely = ask("POST", "/internal/links")["code"];
  pass(10min - 1s);
  EXPECT_EQ(ask("POST", "/internal/session", Json::object(), late)["error"], "unknown_caller");
  const std::string session = ask("POST", "/internal/session", Json::object(), timely)["token"];
  pass(12h - 1s);
  EXPECT_EQ(ask("GET", "/internal/session", Json::object(), session)["name"], "root");
  pass(1s);
  EXPECT_EQ(ask("GET", "/internal/session", Json::object(), session)["error"], "unknown_caller");

  for (int link = 0; link < 40; ++link) ask("POST", "/internal/links");
  EXPECT_EQ(database.integer("SELECT count(*) FROM setting WHERE name LIKE 'session %'"),
            limits::max_sessions_of_a_caller);
}

}  // namespace
}  // namespace fairfeed::test
