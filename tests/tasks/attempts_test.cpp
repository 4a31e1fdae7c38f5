// What a worker may say of an attempt: its result, its progress, and when to try again.
#include "tasks.h"

namespace fairfeed::test {
namespace {

TEST_P(Tasks, AResultIsStoredWithTheCompletionAndApartFromTheLog) {
  serve();
  add("ann", 4);
  const Json leased = take();
  for (const std::size_t index : {0U, 2U})
    send("POST", "/v1/leases/" + leased[index]["lease"].get<std::string>() + "/log", "a line\n", "");
  EXPECT_EQ(status_of("GET", "/v1/jobs/1/result", ""), 409);
  api("POST", "/v1/complete",
      {{"leases", {leased[0]["lease"], leased[1]["lease"], leased[2]["lease"], leased[3]["lease"]}},
       {"results", {"[1]", std::string{"é\0", 3}, nullptr, ""}}});
  EXPECT_EQ(text_at("/v1/jobs/1/log"), "a line\n");
  EXPECT_EQ(text_at("/v1/jobs/2/log"), (std::string{"é\0", 3})) << "where a client of release 0.1 looks";
  EXPECT_EQ(text_at("/v1/jobs/3/result"), "a line\n") << "from a worker of release 0.1";
  EXPECT_EQ(text_at("/v1/jobs/4/result"), "");

  kill_server();
  if (in_a_folder()) ok("rm -r \"$FAIRFEED_QUEUE\"/logs/*");  // as a power cut may, since logs are not synced
  serve();
  EXPECT_EQ(text_at("/v1/jobs/1/result"), "[1]");
  ok("fairfeed export all && fairfeed import --queue copy all");
  EXPECT_EQ(ok("fairfeed logs --queue copy --result 1"), "[1]");
}

TEST_P(Tasks, OneRequestCompletesJobsAndLeasesTheNext) {
  serve("-j 0");
  for (int job = 0; job < 2; ++job) put({{"payload", "p"}, {"need", {{"gpus", 1}}}});
  Json asked{{"worker", "w"}, {"has", {{"gpus", 1}}}, {"duration", 600}};
  const Json first = api("POST", "/v1/lease", asked)["jobs"][0]["lease"];
  asked["complete"] = {{"leases", Json::array({first})}, {"results", Json::array({"42"})}};
  asked["max"] = 0;
  EXPECT_EQ(status_of("POST", "/v1/lease", asked.dump()), 400);
  EXPECT_EQ(job(1)["state"], "running");

  asked["max"] = 1;
  const Json reply = api("POST", "/v1/lease", asked);
  EXPECT_EQ(reply["jobs"].at(0)["id"], 2) << "the GPU is free for it in the same turn";
  EXPECT_EQ(reply["stale"], Json::array());
  EXPECT_EQ(api("POST", "/v1/lease", asked)["stale"], Json::array({first}));

  asked["complete"] = {{"leases", Json::array({reply["jobs"][0]["lease"]})}};
  EXPECT_EQ(api("POST", "/v1/lease", asked), Json::parse(R"({"jobs": [], "stale": []})"));
  restart("-j 0");
  EXPECT_EQ(total()["done"], 2);
  EXPECT_EQ(ok("fairfeed logs 1"), "42");
}

TEST_P(Tasks, ALargeResultComesInPartsAndKeepsToTheLimit) {
  serve("-j 0 --log-limit 10");
  put();
  const Json leased = next();
  const std::string route = "/v1/leases/" + leased["lease"].get<std::string>() + "/result?offset=";
  for (const auto& [offset, part] : {std::pair{"0", "abcd"}, {"0", "abcd"}, {"9", "x"}, {"4", "efg"}})
    send("POST", route + offset, part, "");
  EXPECT_EQ(status_of("POST", route + "7", "hijk"), 413);
  EXPECT_EQ(status_of("POST", "/v1/complete",
                      Json{{"leases", {leased["lease"]}}, {"results", {"12345678901"}}}.dump()),
            413);
  complete(leased);
  EXPECT_EQ(text_at("/v1/jobs/1/result"), "abcdefg");
  EXPECT_EQ(text_at("/v1/jobs/1/log?offset=3"), "defg");
}

TEST_P(Tasks, AHeartbeatCarriesProgress) {
  serve();
  put();
  const Json leased = next();
  const auto beat = [&](const Json& progress) {
    api("POST", "/v1/heartbeat", {{"leases", {leased["lease"]}}, {"progress", Json::array({progress})}});
  };
  beat({{"fraction", 0.25}, {"message", "row 5\x1b[2J"}});
  beat(nullptr);
  EXPECT_EQ(job(1)["progress"]["fraction"], 0.25);
  EXPECT_THAT(ok("fairfeed jobs"), testing::AllOf(HasSubstr("(25%: row 5"), Not(HasSubstr("\x1b"))));
  complete(leased);
  EXPECT_TRUE(job(1)["progress"].is_null());
}

TEST_P(Tasks, AJobSaysWhenToTryAgainAndWhetherThatSpendsARetry) {
  serve("-j 0 --backoff 1h");
  put({{"retries", 1}});
  for (int time = 0; time < 3; ++time) fail(next(), {{"ending", "interrupted"}, {"retry_after", 0.01}});
  fail(next(), {{"retry_after", 0}});
  fail(next(), {{"retry_after", 0}});
  EXPECT_EQ(job(1)["state"], "failed");
  EXPECT_EQ(job(1)["attempt"], 5);

  put();
  fail(next(), {{"ending", "interrupted"}, {"retry_after", "10m"}, {"reason", "429"}});
  restart();
  EXPECT_NEAR(why(2)["starts_in"].get<double>(), 570, 30);
  EXPECT_THAT(why(2)["text"].get<std::string>(), HasSubstr("Attempt 1 ended (429)"));
}

TEST_P(Tasks, AJobsOwnBackoffDoublesUpToItsMostAndHasJitter) {
  serve("-j 0 --backoff 0");
  add("ann", 40, {{"retries", 1}, {"backoff", 10'000}});
  for (const Json& leased : take()) fail(leased);
  std::vector<double> pauses;
  for (int id = 1; id <= 40; ++id) pauses.push_back(why(id)["starts_in"]);
  EXPECT_THAT(std::ranges::min(pauses), testing::AllOf(testing::Gt(9'900), testing::Lt(10'500)));
  EXPECT_THAT(std::ranges::max(pauses), testing::AllOf(testing::Gt(12'000), testing::Le(12'500)));

  for (const auto& [most, pause] : {std::pair{"1d", 4'000}, {"50m", 3'000}}) {
    const int id = std::stoi(ok(fmt::format(
        "fairfeed submit --payload p --retries 3 --backoff 1000 --jitter 0 --max-backoff {}", most)));
    fail(next(), {{"retry_after", 0}});
    fail(next(), {{"retry_after", 0}});
    fail(next());
    EXPECT_NEAR(why(id)["starts_in"].get<double>(), pause - 50, 50);
  }
}

}  // namespace
}  // namespace fairfeed::test
