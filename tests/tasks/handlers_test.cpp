// Workers get only the jobs of their handlers, and operators act on jobs by handler or label.
#include "tasks.h"

namespace fairfeed::test {
namespace {

INSTANTIATE_TEST_SUITE_P(, Tasks, both_stores);

TEST_P(Tasks, AWorkerGetsOnlyTheJobsOfItsHandlers) {
  serve();
  put({{"handler", "resize"}});
  put({{"payload", R"({"args": [{"handler": "no"}], "handler": "send", "module": "app.mail"})"}});
  put({{"payload", R"({"handler": "send", "module": "app.sms"})"}});
  put({{"payload", R"({"handler": "\udc00", "module": "not UTF-8"})"}});
  put({{"payload", R"([{"handler": "resize"}])"}});
  put({{"handler", "new"}});

  EXPECT_THAT(take({{"handlers", Json::array()}}), IsEmpty());
  EXPECT_THAT(ids_in(take({{"handlers", {"send", "*.mail.send"}}})), ElementsAre(2));
  const Json resized = take({{"handlers", {"resize", "app.sms"}}});
  ASSERT_THAT(ids_in(resized), ElementsAre(1));
  EXPECT_EQ(resized[0]["handler"], "resize");
  EXPECT_THAT(ids_in(take({{"handlers", {""}}})), ElementsAre(4, 5));
  EXPECT_THAT(why(6)["text"].get<std::string>(), HasSubstr(R"(has the handler "new" is connected)"));
  EXPECT_THAT(ids_in(take()), ElementsAre(3, 6));

  EXPECT_EQ(status_of("POST", "/v1/lease", R"({"handlers": ["a"], "takes": "any"})"), 400);
  EXPECT_EQ(status_of("POST", "/v1/jobs", R"({"jobs": [{"command": "true", "handler": "a"}]})"), 400);
}

TEST_P(Tasks, AListOfHandlersIsSentOnceForEachServer) {
  serve();
  const Json id = api("POST", "/v1/lease", {{"handlers", {"a", "b"}}})["handlers_id"];
  put({{"handler", "c"}});
  put({{"handler", "b"}});
  EXPECT_THAT(ids_in(take({{"handlers_id", id}})), ElementsAre(2));
  restart();
  EXPECT_EQ(status_of("POST", "/v1/lease", Json{{"handlers_id", id}}.dump()), 409);
  EXPECT_EQ(api("POST", "/v1/lease", {{"handlers", {"b", "a", "b"}}})["handlers_id"], id);
}

TEST_P(Tasks, ACommandTakesTheJobsOfItsHandler) {
  serve();
  ok("fairfeed submit --payload x --handler other && fairfeed submit --payload y --handler echo");
  spawn("fairfeed work -j1 --handler echo --exec 'echo $FAIRFEED_HANDLER $(cat)'");
  EXPECT_EQ(ok("fairfeed wait 2 >/dev/null && fairfeed logs --result 2"), "echo y");
  EXPECT_EQ(job(1)["state"], "queued");
  EXPECT_THAT(ok("fairfeed jobs"), testing::HasSubstr("other x"));
}

Json one_job_of_each(int handlers) {
  Json jobs;
  while (handlers-- > 0)
    jobs.push_back({{"payload", "p"}, {"user", "ann"}, {"handler", fmt::format("h{}", handlers)}});
  return jobs;
}

Json some_jobs(std::mt19937& random) {
  Json jobs;
  for (int count = 0; count < 300; ++count) {
    const std::string user = fmt::format("u{}", random() % 40);
    jobs.push_back({{"payload", "p"}, {"user", user}, {"handler", fmt::format("h{}", random() % 30)}});
  }
  return jobs;
}

// Each round is a deploy, in which a worker comes with a new list. Whatever the search skips, each worker
// must get all the jobs that it can run, and no other.
TEST_P(Tasks, ThousandsOfHandlersAreMatchedThroughDeploys) {
  constexpr int handlers = 3'000;
  serve();
  std::mt19937 random{7};  // NOLINT(cert-msc32-c, cert-msc51-cpp): the test is seeded
  std::map<int, std::string> waiting;
  for (int round = 0; round < 12; ++round) {
    const Json jobs = round == 0 ? one_job_of_each(handlers) : some_jobs(random);
    const Json ids = Json::parse(send("POST", "/v1/jobs", Json{{"jobs", jobs}}.dump(), ""))["ids"];
    for (std::size_t index = 0; index < ids.size(); ++index) waiting[ids[index]] = jobs[index]["handler"];

    std::set<std::string> has;
    for (int handler = 0; handler < handlers; ++handler) {
      if (random() % 8 == 0) has.insert(fmt::format("h{}", handler));
    }
    std::vector<int> expected;
    for (const auto& [id, handler] : waiting) {
      if (has.contains(handler)) expected.push_back(id);
    }
    const Json leased = take({{"worker", fmt::format("w{}", round % 9)}, {"handlers", has}});
    ASSERT_EQ(ids_in(leased), expected) << "in round " << round;
    complete_all(leased);
    for (const int id : expected) waiting.erase(id);
  }
}

TEST_P(Tasks, AUserGainsNothingByHavingManyHandlers) {
  serve("-j 0 --policy fair");
  for (int handler = 0; handler < 20; ++handler) add("ann", 5, {{"handler", fmt::format("h{}", handler)}});
  add("bob", 100, {{"handler", "h0"}});
  const std::string users = next_users(60);
  EXPECT_NEAR(static_cast<double>(std::ranges::count(users, 'b')), 30, 3) << users;
}

TEST_P(Tasks, JobsArePausedByHandlerOrLabelAndStaySo) {
  serve();
  put({{"handler", "mail"}});
  put({{"handler", "sms"}, {"labels", {{"region", "eu"}}}});
  put({{"handler", "sms"}, {"labels", {{"region", "us"}}}});
  ok("fairfeed pause --handler mail && fairfeed pause --label Region=eu");
  EXPECT_EQ(next()["id"], 3);
  restart();
  put({{"handler", "mail"}});
  put({{"labels", {{"region", "eu"}}}});
  EXPECT_THAT(take({{"wait", 0.2}}), IsEmpty());
  EXPECT_THAT(why(1)["text"].get<std::string>(), HasSubstr("resume --handler"));
  EXPECT_THAT(why(5)["text"].get<std::string>(), HasSubstr("resume --label"));
  EXPECT_THAT(ok("fairfeed status"), HasSubstr("mail is paused; region=eu is paused"));
  ok("fairfeed resume --handler mail");
  EXPECT_THAT(ids_in(take()), ElementsAre(1, 4));
  ok("fairfeed resume --label region=eu");
  EXPECT_THAT(ids_in(take({{"wait", 30}})), ElementsAre(2, 5));
  expect_refused("fairfeed pause --handler a --user b", "at most one");
}

TEST_P(Tasks, JobsAreListedAndRetriedByHandlerOrLabel) {
  serve();
  add("ann", 2'500, {{"handler", "other"}, {"at", 4e9}});
  const int mail = put({{"handler", "mail"}, {"labels", {{"region", "eu"}}}});
  const int sms = put({{"handler", "sms"}, {"labels", {{"region", "eu"}}}});
  for (const Json& leased : take()) fail(leased);
  const auto listed = [&](const std::string& flags) {
    return ids_in(Json::parse(ok("fairfeed jobs --json " + flags))["jobs"]);
  };
  EXPECT_THAT(listed("--handler mail"), ElementsAre(mail));
  EXPECT_THAT(listed("--label region=eu --state failed"), ElementsAre(mail, sms));
  EXPECT_EQ(ok("fairfeed retry --handler sms --label region=eu"), "queued again 1 job");
  EXPECT_THAT(ids_in(take()), ElementsAre(sms));
  expect_refused("fairfeed retry --label region", "NAME=VALUE");
}

TEST_P(Tasks, MetricsHaveEachHandlersWaitsRunTimesAndFailures) {
  serve("-j 0 --policy fifo --backoff 0");
  put({{"handler", "mail \"x\""}, {"retries", 1}});
  put({{"handler", "sms"}});
  std::this_thread::sleep_for(std::chrono::milliseconds{110});
  fail(next());
  fail(next());
  complete(next());
  const std::string metrics = text_at("/metrics");
  for (const char* line : {R"(handler_failed_attempts_total{handler="mail \"x\""} 2)",
                           R"(handler_failed_jobs_total{handler="mail \"x\""} 1)",
                           R"(handler_failed_jobs_total{handler="sms"} 0)",
                           R"(handler_run_seconds_count{handler="mail \"x\""} 2)",
                           R"(handler_wait_seconds_bucket{handler="sms",le="0.1"} 0)",
                           R"(handler_wait_seconds_bucket{handler="sms",le="+Inf"} 1)"})
    EXPECT_THAT(metrics, HasSubstr(line));
  write("metrics.txt", metrics);
  ok("promtool check metrics <metrics.txt");
}

}  // namespace
}  // namespace fairfeed::test
