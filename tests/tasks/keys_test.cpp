// Unique keys, debouncing and sequences.
#include "tasks.h"

namespace fairfeed::test {
namespace {

TEST_P(Tasks, AUniqueKeyHoldsOnlyWhileItsJobIsUnfinished) {
  serve("-j 0 --backoff 0");
  const Json job_of_ann{{"payload", "p"}, {"user", "ann"}, {"unique_key", "k"}, {"retries", 1}};
  const Json reply = api("POST", "/v1/jobs", {{"jobs", {job_of_ann, job_of_ann}}});
  EXPECT_EQ(reply, (Json{{"ids", {1, 1}}, {"added", 1}}));
  EXPECT_EQ(put({{"user", "bob"}, {"unique_key", "k"}, {"at", 4e9}}), 2);
  const Json first = next();
  EXPECT_EQ(put(job_of_ann), 1);
  fail(first);
  restart("-j 0 --backoff 0");
  EXPECT_EQ(put(job_of_ann), 1);
  fail(next());

  const int second = put(job_of_ann);
  EXPECT_GT(second, 2);
  ok("fairfeed retry 1");
  EXPECT_EQ(job(1)["state"], "cancelled");
  EXPECT_THAT(job(1)["reason"].get<std::string>(),
              HasSubstr(fmt::format("job {}, which has the same unique key", second)));
  complete(next());
  EXPECT_GT(put(job_of_ann), second);
}

TEST_P(Tasks, AnAbandonedUploadKeepsNoKey) {
  serve();
  const Json staged{{"payload", "p"}, {"unique_key", "k"}, {"sequence", "s"}};
  const int upload = api("POST", "/v1/uploads")["upload"];
  for (int part = 0; part < 2; ++part)
    EXPECT_EQ(api("POST", "/v1/jobs", {{"upload", upload}, {"jobs", {staged}}})["ids"][0], 1);
  EXPECT_EQ(put(staged), 2);
  api("DELETE", fmt::format("/v1/uploads/{}", upload));
  EXPECT_EQ(next()["id"], 2);
}

TEST_P(Tasks, ADebouncedJobReplacesOneThatWaitsButNotOneThatRuns) {
  serve();
  const auto save = [&](const char* text, double time) {
    return put({{"payload", text}, {"unique_key", "doc"}, {"debounce", time}});
  };
  save("a", 600);
  EXPECT_THAT(why(1)["text"].get<std::string>(), HasSubstr("debounced"));
  add("ann", 3, {{"unique_key", "doc"}, {"debounce", 600}});
  EXPECT_EQ(total()["queued"], 2);
  save("b", 0.05);
  const Json running = next();
  EXPECT_EQ(running["payload"], "b");
  EXPECT_EQ(job(1)["state"], "cancelled");
  save("c", 600);
  complete(running);
  save("d", 0.05);
  EXPECT_EQ(next()["payload"], "d");
  EXPECT_EQ(total()["done"], 1);
  EXPECT_EQ(total()["cancelled"], 4);
  EXPECT_EQ(status_of("POST", "/v1/jobs", R"({"jobs": [{"payload": "p", "debounce": 1}]})"), 400);
}

TEST_P(Tasks, ADebouncedJobWaitsForTheRunningOneThatItReplacesWhichIsNotRetried) {
  serve("-j 0 --backoff 0");
  const Json save{{"unique_key", "doc"}, {"debounce", 0.01}, {"retries", 5}};
  put(save);
  const Json old = next();
  put(save);
  EXPECT_THAT(take({{"wait", 0.2}}), IsEmpty());
  fail(old);
  EXPECT_EQ(job(1)["state"], "cancelled");
  fail(next());
  complete(next());
  EXPECT_EQ(job(2)["state"], "done");
  EXPECT_THAT(take(), IsEmpty());
}

TEST_P(Tasks, ARepeatedUniqueKeyAddsNoHook) {
  serve();
  const Json hooked{{"payload", "p"}, {"unique_key", "k"}, {"on_end", "true"}};
  api("POST", "/v1/jobs", {{"jobs", {hooked, hooked}}});
  EXPECT_EQ(put(hooked), 1);
  EXPECT_EQ(api("GET", "/v1/jobs")["jobs"].size(), 2);
}

TEST_P(Tasks, ASequenceKeepsItsOrderThroughRetriesCancelsAndPriorities) {
  serve("-j 0 --backoff 50ms");
  put({{"sequence", "s"}, {"retries", 1}});
  put({{"sequence", "s"}});
  put({{"sequence", "s"}, {"priority", 9}});
  put({{"sequence", "s"}, {"user", "other"}, {"at", 4e9}});
  const Json first = next();
  ok("fairfeed cancel 2");
  EXPECT_THAT(take({{"wait", 0.1}}), IsEmpty());
  EXPECT_EQ(why(3)["text"], R"(Job 3 is held. Job 1 is ahead of it in the sequence "s".)");
  fail(first);
  const Json again = next();
  EXPECT_EQ(again["id"], 1);
  fail(again);
  const Json third = next();
  ok("fairfeed retry 1");
  EXPECT_THAT(take({{"wait", 0.1}}), IsEmpty());
  complete(third);
  EXPECT_EQ(next()["id"], 1);
}

TEST_P(Tasks, AUserMayHaveFarMoreSequencesThanKindsOfJob) {
  serve();
  Json jobs;
  for (int index = 0; index < 5'000; ++index)
    jobs.push_back({{"payload", "p"}, {"sequence", std::to_string(index % 2'500)}});
  send("POST", "/v1/jobs", Json{{"jobs", jobs}}.dump(), "");
  Json leased = Json::array();
  for (Json more; !(more = take()).empty();) leased.insert(leased.end(), more.begin(), more.end());
  EXPECT_EQ(leased.size(), 2'500);
  EXPECT_EQ(ids_in(leased).back(), 2'500);
  complete_all(leased);
  EXPECT_GT(next()["id"], 2'500);
}

template <class Map>
auto any_of(Map& map, std::mt19937& random) {
  return std::next(map.begin(), static_cast<std::ptrdiff_t>(random() % map.size()));
}

Json random_job(unsigned sequence, const std::map<int, unsigned>& earlier, std::mt19937& random) {
  Json fields{{"sequence", std::to_string(sequence)}, {"retries", random() % 3}, {"priority", random() % 3}};
  if (!earlier.empty() && random() % 4 == 0)
    fields[random() % 2 == 0 ? "after" : "after_any"] = {any_of(earlier, random)->first};
  return fields;
}

// Jobs fail, ask to wait, are cancelled and come after others, and the server is killed. No two jobs of a
// sequence may ever run at once or start out of order, and in the end all must have ended.
TEST_P(Tasks, SequencesHoldUnderRandomEvents) {
  const std::string flags = "-j 0 --backoff 1ms";
  serve(flags);
  std::mt19937 random{11};  // NOLINT(cert-msc32-c, cert-msc51-cpp): the test is seeded
  std::map<int, unsigned> sequence_of;
  std::map<unsigned, int> latest;
  std::map<unsigned, Json> running;
  const std::array<Json, 2> failures{Json{{"ending", "interrupted"}, {"retry_after", 0.002}}, Json::object()};
  const auto any_job = [&] { return any_of(sequence_of, random)->first; };
  const auto submit = [&] {
    const auto sequence = static_cast<unsigned>(random() % 5);
    sequence_of[put(random_job(sequence, sequence_of, random))] = sequence;
  };
  const auto end_one = [&] {
    const Json leased = running.extract(any_of(running, random)).mapped();
    const auto how = random() % 4;
    how > 1 ? complete(leased) : fail(leased, failures.at(how));
  };
  int starts = 0;
  for (int step = 0; step < 400 || total()["queued"] > 0 || !running.empty(); ++step) {
    ASSERT_LT(step, 3'000) << ok("fairfeed ps");
    if (step < 400 && (step == 0 || random() % 2 == 0)) submit();
    if (step < 400 && random() % 12 == 0) api("POST", "/v1/cancel", {{"ids", {any_job()}}});
    if (step == 200) restart(flags);
    for (const Json& leased :
         take({{"wait", step < 400 || !running.empty() ? 0 : 0.02}, {"duration", 600}})) {
      const unsigned sequence = sequence_of.at(leased["id"]);
      ASSERT_TRUE(running.emplace(sequence, leased).second) << leased;
      ASSERT_LE(std::exchange(latest[sequence], leased["id"]), leased["id"].get<int>());
      ++starts;
    }
    if (!running.empty() && random() % 3 > 0) end_one();
  }
  EXPECT_GT(starts, 200);
}

}  // namespace
}  // namespace fairfeed::test
