// The queue's choice of machines beside the simulator's, and its forecasts.
#include "machines.h"

#include <random>

namespace fairfeed::test {
namespace {

class MachinesUnder : public Machines, public testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Policies, MachinesUnder, testing::Values("balanced", "fair", "easy"));

// A job arrives at least every 20 seconds, so that no worker is away for long enough to be forgotten.
TEST_P(MachinesUnder, TheQueueStartsWhatTheSimulatorDoesAtTheSameTimesOnTheSameMachines) {
  restart();
  apply(GetParam());
  std::mt19937 random{1};
  std::vector<Job> jobs;
  for (core::Duration arrival{}; jobs.size() < 300; arrival += 1s * (1 + random() % 19)) {
    const int estimate = 16 << random() % 4;
    jobs.push_back({std::string(1, static_cast<char>('a' + random() % 4)),
                    1 << random() % 3,
                    1s * (estimate / 2) + 1ms * (random() % (500 * static_cast<std::uint64_t>(estimate))),
                    arrival,
                    {{"labels", {{"estimate", std::to_string(estimate) + "s"}}}}});
  }
  const std::vector<int> machines{4, 4, 2};
  const std::vector<Start> simulated = simulate(jobs, machines, GetParam());
  const std::vector<Start> real = run(jobs, machines);
  ASSERT_EQ(real.size(), simulated.size());
  for (std::size_t index = 0; index < real.size(); ++index) ASSERT_EQ(real[index], simulated[index]);
  const auto waited = [&](const Start& start) {
    return start.second > job::seconds(jobs[start.job - 1].arrival);
  };
  EXPECT_GT(std::ranges::count_if(simulated, waited), 150);
}

TEST_F(Machines, TheQueuePreemptsWhatTheSimulatorDoes) {
  write("policy.toml",
        R"(node.users = { order = "fair_share", by = "user", charge = "work", backfill = "easy" }
    preemption = { min_runtime = "20s", min_runtime_wide = "4m", min_wait = "3s", restart_cost = "10s" })");
  restart();
  apply("policy.toml");
  std::mt19937 random{1};
  std::vector<Job> jobs;
  for (core::Duration arrival{}; jobs.size() < 150; arrival += 1s * (1 + random() % 19)) {
    const bool is_heavy = random() % 3 == 0;
    jobs.push_back(
        {is_heavy ? "heavy" : std::string(1, static_cast<char>('a' + random() % 8)),
         1 << random() % 2,
         1ms * ((is_heavy ? 100'000 : 5'000) + random() % 20'000),
         arrival,
         {{"labels", {{"estimate", is_heavy ? "120s" : "25s"}}}, {"preemptible", true}, {"grace", 0}}});
  }
  const std::vector<Start> simulated = simulate(jobs, {4, 4}, "policy.toml --preempt 10s");
  const std::vector<Start> real = run(jobs, {4, 4});
  ASSERT_EQ(real.size(), simulated.size());
  for (std::size_t index = 0; index < real.size(); ++index) ASSERT_EQ(real[index], simulated[index]);
  EXPECT_GT(stops, 10);
}

TEST_F(Machines, ShortJobsUseTheGpusThatAreKeptForAWideOne) {
  heeds_timers = true;
  std::vector<Job> jobs{{"ann", 1, 60s}, {"bob", 4, 1s, 1s}};
  jobs.insert(jobs.end(), 200, {"cy", 1, 50ms, 2s, {{"timeout", "1s"}}});
  const std::vector<Start> starts = run(jobs, {4});
  EXPECT_LT(starts.back().second, 15);
  EXPECT_NEAR(starts[1].second, 60, 0.1);
}

TEST_F(Machines, JobsArePackedAndTheOneThatFreesFirstIsReserved) {
  const auto saying = [](const char* estimate) { return json{{"labels", {{"estimate", estimate}}}}; };
  const std::vector<Job> jobs{{"ann", 1, 90s, 0s, saying("90s")},   {"ann", 2, 90s, 1s, saying("90s")},
                              {"bob", 3, 20s, 2s, saying("20s")},   {"cy", 4, 5s, 3s, saying("5s")},
                              {"dan", 1, 200s, 4s, saying("200s")}, {"dan", 1, 200s, 5s, saying("200s")},
                              {"eve", 1, 10s, 6s, saying("10s")}};
  EXPECT_EQ(
      run(jobs, {4, 4}),
      (std::vector<Start>{{1, 0, 1}, {2, 1, 1}, {3, 2, 2}, {4, 22, 2}, {5, 4, 1}, {6, 27, 2}, {7, 6, 2}}));
}

class Forecasts : public Machines, public testing::WithParamInterface<bool> {
 protected:
  Forecasts() {
    restart();
    if (!GetParam())
      call("PUT", "/v1/policy", {{"text", R"(node.users = { order = "fair_share", by = "user" })"}});
  }

  static json job_of(const std::string& user, int gpus, const std::string& estimate) {
    json spec{{"payload", ""}, {"user", user}, {"need", {{"gpus", gpus}}}};
    if (!estimate.empty()) spec["labels"]["estimate"] = estimate;
    return spec;
  }

  std::string add(const json& spec, std::size_t count = 1) {
    return "/v1/jobs/" + call("POST", "/v1/jobs", {{"jobs", std::vector(count, spec)}})["ids"].back().dump() +
           "/why";
  }
};
INSTANTIATE_TEST_SUITE_P(BalancedOrNot, Forecasts, testing::Bool());

TEST_P(Forecasts, GoByEstimatesNameWhatIsShortAndAreTheSameBeforehand) {
  add(job_of("ann", 1, ""));
  call("POST", "/v1/complete", {{"leases", {lease_on({4}).at(0).second["lease"]}}});
  add(job_of("ann", 1, "3d"), 4);
  lease_on({4});
  for (const double days : {3, 3, 3, 3, 4}) {
    const json beforehand = call("POST", "/v1/forecast", job_of("bob", 1, "1d"));
    const json why = call("GET", add(job_of("bob", 1, "1d")));
    EXPECT_EQ(why["starts_in"], days * 86'400);
    EXPECT_EQ(beforehand["starts_in"], why["starts_in"]);
    for (const std::string text : {beforehand["text"], why["text"]})
      EXPECT_THAT(text, testing::ContainsRegex(
                            R"(All 4 gpus are held by jobs of "ann", the first until about \w+day)"));
  }
}

TEST_P(Forecasts, SaySoWhenTheyDoNotKnow) {
  add(job_of("ann", 4, ""));
  lease_on({4});
  const std::string route = add(job_of("bob", 1, "1s"));
  EXPECT_EQ(call("GET", route)["starts_in"], nullptr);
  EXPECT_THAT(call("GET", route)["text"].get<std::string>(),
              testing::HasSubstr("There is no estimate of the time"));

  pass(10s);  // the worker has free slots but asks for no more jobs, as when it is draining
  EXPECT_EQ(call("GET", route)["cause"], "no_worker");
  EXPECT_EQ(call("POST", "/v1/forecast", job_of("bob", 0, ""))["starts_in"], nullptr);
}

TEST_P(Forecasts, StopAtALowerBoundWhenAgingMakesThemCostly) {
  add(job_of("ann", 4, "1d"));
  lease_on({4});
  std::string last;
  for (int user = 0; user < 100; ++user) last = add(job_of(std::to_string(user), 4, "1d"), 10);
  const json why = call("GET", last);
  EXPECT_EQ(why["is_lower_bound"], GetParam());
  EXPECT_GT(why["starts_in"], 100 * 86'400);
  EXPECT_LE(why["starts_in"], 1'000 * 86'400);
}

TEST_F(Machines, AForecastSaysWhenAWideJobWillPreempt) {
  restart();
  const json held{{"payload", ""},
                  {"user", "ann"},
                  {"need", {{"gpus", 1}}},
                  {"preemptible", true},
                  {"labels", {{"estimate", "3d"}}}};
  call("POST", "/v1/jobs", {{"jobs", std::vector(4, held)}});
  lease_on({4});
  pass(5min);
  lease_on({4});
  const json wide{
      {"payload", ""}, {"user", "bob"}, {"need", {{"gpus", 4}}}, {"labels", {{"estimate", "2h"}}}};
  const double wait = call("POST", "/v1/forecast", wide)["starts_in"];
  EXPECT_GT(wait, 3 * 3'600) << "ann must first have had twice its work";
  EXPECT_LT(wait, 6 * 3'600);
}

TEST_F(Machines, AForecastCountsAReservation) {
  restart();
  const auto add = [&](const std::string& user, int gpus, const char* estimate) {
    call("POST", "/v1/jobs",
         {{"jobs",
           {{{"payload", ""},
             {"user", user},
             {"need", {{"gpus", gpus}}},
             {"labels", {{"estimate", estimate}}}}}}});
    lease_on({4});
  };
  add("ann", 1, "1h");
  add("bob", 4, "10m");
  add("cy", 1, "5h");
  const json why = call("GET", "/v1/jobs/3/why");
  EXPECT_EQ(why["starts_in"], 70 * 60);
  EXPECT_THAT(why["text"].get<std::string>(), testing::HasSubstr("kept for a job that goes first"));
}

// A new leader's first turn may already hold a heartbeat. A worker would stop a job whose lease is stale.
TEST_F(Machines, AHeartbeatInAServersFirstTurnFindsItsLease) {
  restart();
  call("POST", "/v1/jobs", {{"jobs", {{{"payload", ""}}}}});
  const json lease = call("POST", "/v1/lease")["jobs"].at(0)["lease"];
  reopen();
  EXPECT_EQ(call("POST", "/v1/heartbeat", {{"leases", {lease}}})["stale"], json::array());
}

// Of two idle users with the same job, the one who has had nothing goes first, although the other asks first.
TEST_F(Machines, HistoryOutlastsARestartAndAChangeOfPolicy) {
  const json minute{{"labels", {{"estimate", "1m"}}}};
  run(std::vector<Job>(10, {"heavy", 1, 60s, 0s, minute}), {1});
  run(std::vector<Job>(100, {"other", 1, 10s}), {1});
  const std::string text = call("GET", "/v1/policy")["text"];
  restart();
  call("PUT", "/v1/policy", {{"text", text + "shares = { someone = 2 }\n"}});
  restart();
  const std::vector<Start> starts = run({{"heavy", 1, 60s, 0s, minute}, {"light", 1, 60s, 0s, minute}}, {1});
  EXPECT_EQ(starts[1].second, 0);
  EXPECT_EQ(starts[0].second, 60);
}

}  // namespace
}  // namespace fairfeed::test
