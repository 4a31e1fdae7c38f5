// Plans, caps and rates for many users, and deleting a user's jobs.
#include "tasks.h"

namespace fairfeed::test {
namespace {

constexpr const char* plans = R"(root = "plans"
demand = { slots = 1 }
[node.plans]
order = "fair_share"
by = "plan"
each = "pro"
children = { free = "free" }
[node.pro]
order = "fair_share"
by = "user"
each = "four"
[node.free]
order = "fair_share"
by = "user"
each = "one"
[node.four]
limit = { slots = 4 }
[node.one]
limit = { slots = 1 }
)";

TEST_P(Tasks, AChangeOfPlanMovesTheBacklogAndTheRunningJobs) {
  write("plans.toml", plans);
  serve("-j 0 --policy plans.toml");
  ok("fairfeed share E --label plan=pro");
  add("E", 2'000);
  const int later = put({{"user", "E"}, {"after_any", {1}}, {"priority", 1}});
  Json running = take({{"duration", 600}});
  ASSERT_EQ(running.size(), 4);

  ok("fairfeed share E --label plan=free");
  put({{"user", "E"}});
  EXPECT_THAT(take({{"wait", 0.2}}), IsEmpty());
  complete(running[3]);
  restart();
  complete(running[2]);
  complete(running[1]);
  EXPECT_THAT(take({{"wait", 0.2}}), IsEmpty());
  complete(running[0]);
  for (int turn = 0; turn < 3; ++turn) {
    running = take({{"wait", 30}});
    ASSERT_EQ(running.size(), 1);
    EXPECT_EQ(running[0]["labels"]["plan"], "free");
    complete(running[0]);
  }
  EXPECT_EQ(job(later)["labels"]["plan"], "free");

  ok("fairfeed share E --label plan=");
  running = take({{"wait", 30}});
  EXPECT_EQ(running.size(), 4);
  EXPECT_THAT(running[0]["labels"], IsEmpty());
  EXPECT_EQ(job(1)["labels"]["plan"], "free") << "a job that has ended keeps its labels";
}

TEST_P(Tasks, AHeldJobIsSelectedByItsUsersNewLabelAndAnEndedOneByItsOld) {
  serve();
  ok("fairfeed share E --label plan=free");
  put({{"user", "E"}});
  complete(next());
  put({{"user", "E"}, {"at", 4e9}});
  ok("fairfeed share E --label plan=pro");
  EXPECT_THAT(ids_in(Json::parse(ok("fairfeed jobs --label plan=pro --json"))["jobs"]), ElementsAre(2));
  EXPECT_EQ(job(2)["labels"]["plan"], "pro");
  EXPECT_EQ(ok("fairfeed delete --label plan=free"), "deleted 1 job");
  EXPECT_EQ(job(2)["state"], "held");
}

TEST_P(Tasks, ABacklogThatALabelLeftWithNoPlaceRunsOnceTheLabelIsMended) {
  serve();
  put({{"user", "E"}});
  const auto label = [&](const Json& value) {
    api("POST", "/v1/users", {{"users", {{{"user", "E"}, {"labels", {{"estimate", value}}}}}}});
  };
  label("soon");
  EXPECT_THAT(take({{"wait", 0.2}}), IsEmpty());
  label(nullptr);
  EXPECT_EQ(next()["id"], 1);
}

TEST_P(Tasks, PausingAHandlerThatNoJobHasNamedBringsAWarning) {
  serve();
  put({{"handler", "shop.mail"}});
  EXPECT_THAT(ok("fairfeed pause --handler mail 2>&1"), HasSubstr("must be exactly"));
  EXPECT_EQ(ok("fairfeed pause --handler shop.mail 2>&1"), R"(paused the jobs of "shop.mail")");
}

TEST_P(Tasks, ACapAndARateHoldUntilTheyAreUnset) {
  serve();
  add("ann", 10);
  add("bob", 10);
  EXPECT_EQ(ok("fairfeed share ann --max-running 2"), "ann has a share of 1, at most 2 running");
  ok("fairfeed share bob --rate 3/h");
  const Json running = take({{"duration", 600}});
  EXPECT_THAT(ids_in(running), ElementsAre(1, 2, 11, 12, 13));
  EXPECT_THAT(why(3)["text"].get<std::string>(), HasSubstr("cap of 2"));
  EXPECT_EQ(why(14)["cause"], "rate");
  for (const Json& leased : running) {
    if (leased["id"] != 2) complete(leased);
  }
  EXPECT_THAT(ids_in(take({{"duration", 600}})), ElementsAre(3));
  ok("fairfeed share bob --unset rate");
  EXPECT_EQ(take({{"duration", 600}}).size(), 7);
  restart();
  EXPECT_THAT(take(), IsEmpty());
  ok("fairfeed share ann --unset max-running");
  EXPECT_EQ(take().size(), 7);
  expect_refused("fairfeed share ann 5 --rate fast", "\"100/s\"");
  EXPECT_THAT(api("GET", "/v1/users")["users"], IsEmpty());
  ok("fairfeed policy apply fifo");
  expect_refused("fairfeed share ann --max-running 1", "does not divide jobs by user");
}

TEST_P(Tasks, ThousandsOfUsersAreSetAndUnsetInOneCall) {
  serve("-j 0 --policy fair");
  add("t0", 40);
  add("u", 40);
  Json users;
  for (int index = 0; index < 3'000; ++index)
    users.push_back({{"user", fmt::format("t{}", index)},
                     {"share", 3},
                     {"labels", {{"plan", "pro"}, {"region", "eu"}}},
                     {"max_running", 5},
                     {"rate", "1000/s"}});
  const auto set = [&] { return Json::parse(send("POST", "/v1/users", Json{{"users", users}}.dump(), "")); };
  users.back()["share"] = -1;
  EXPECT_THROW(set(), QueueError);
  EXPECT_THAT(api("GET", "/v1/users")["users"], IsEmpty());
  users.back()["share"] = 3;
  EXPECT_EQ(set()["changed"], 3'000);
  EXPECT_EQ(api("GET", "/v1/users?user=t2999")["users"][0]["labels"]["plan"], "pro");
  EXPECT_EQ(api("GET", "/v1/users?limit=2&after=t0")["next"], "t10");
  EXPECT_NEAR(static_cast<double>(std::ranges::count(next_users(24), 't')), 18, 2);

  for (Json& user : users)
    user.update(
        {{"share", nullptr}, {"labels", {{"plan", nullptr}}}, {"max_running", nullptr}, {"rate", nullptr}});
  set();
  EXPECT_EQ(api("GET", "/v1/users?limit=1")["users"][0], (Json{{"user", "t0"},
                                                               {"share", nullptr},
                                                               {"labels", {{"region", "eu"}}},
                                                               {"max_running", nullptr},
                                                               {"rate", nullptr},
                                                               {"paused", false}}));
  EXPECT_NEAR(static_cast<double>(std::ranges::count(next_users(24), 't')), 12, 2);
}

TEST_P(Tasks, DeletingAUsersJobsLeavesNoPayloadResultOrLog) {
  serve("-j 1");
  put({{"user", "ann"}, {"payload", "secret"}});
  const Json leased = next();
  send("POST", "/v1/leases/" + leased["lease"].get<std::string>() + "/log", "secret", "");
  api("POST", "/v1/complete", {{"leases", {leased["lease"]}}, {"results", {"secret"}}});
  ok("fairfeed submit --user ann --shell -- 'echo secret; echo >began; sleep 600'");
  await_lines("began", 1);
  add("ann", 1'500, {{"after", {2}}, {"sequence", "secret"}});
  const int others = put({{"user", "bob"}, {"after_any", {2}}});

  const std::string token = ok("fairfeed token create --role user --user bob 2>/dev/null");
  EXPECT_EQ(status_of("POST", "/v1/delete", R"({"user": "ann"})", token), 403);
  EXPECT_EQ(status_of("POST", "/v1/delete", R"({"ids": [1]})", token), 404);
  for (const std::string user : {"ann", "bob"}) {
    const Json yearly{{"user", user}, {"payload", user == "ann" ? "secret" : "p"}};
    api("POST", "/v1/schedules", {{"name", user}, {"cron", "0 0 29 2 *"}, {"job", yearly}});
  }
  EXPECT_EQ(ok("fairfeed delete --user ann"), "deleted 1,502 jobs");
  EXPECT_EQ(api("GET", "/v1/schedules")["schedules"].size(), 1);
  EXPECT_EQ(status_of("GET", "/v1/jobs/1/result", ""), 404);
  EXPECT_EQ(next()["id"], others);
  ok("fairfeed export all");
  EXPECT_THAT(read("all"), testing::AllOf(HasSubstr("bob"), Not(HasSubstr("secret"))));
}

}  // namespace
}  // namespace fairfeed::test
