// The queue on a driven clock, with workers that have GPUs, beside the simulator.
#include <random>

#include <fmt/core.h>

#include "api/frontend.h"
#include "store/queue.h"
#include "support/user.h"

namespace fairfeed::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

class Machines : public User {
 protected:
  struct Job {
    std::string user;
    int gpus = 1;
    core::Duration runtime{};
    core::Duration arrival{};
    json more = json::object();
  };
  struct Start {
    bool operator==(const Start&) const = default;
    friend std::ostream& operator<<(std::ostream& out, const Start& start) {
      return out << "job " << start.job << " at " << start.second << " on " << start.machine;
    }

    std::size_t job = 0;  // counted from 1, as are the machines
    double second = 0;
    std::size_t machine = 0;
  };

  void reopen() {
    service_.reset();
    service_.emplace(database_, queue::Options{.owner = "owner", .serving = true, .checkpoint_every = {}},
                     now());
  }

  void restart() {
    reopen();
    service_->turn(now());
  }

  json call(const std::string& method, const std::string& route, const json& body = json::object()) {
    json reply;
    ask(method, route, body, reply);
    while (reply.is_null()) service_->turn(now());
    return reply;
  }

  /// Runs the jobs, which are in the order of their arrivals, on workers with these numbers of GPUs.
  std::vector<Start> run(const std::vector<Job>& jobs, const std::vector<int>& machines) {
    if (!service_) restart();
    std::vector<Start> starts;
    std::multimap<core::Duration, json> running;
    const core::Duration origin = clock_;
    for (std::size_t arrived = 0; arrived < jobs.size() || !running.empty();) {
      const core::Time timer =
          heeds_timers ? service_->next_timer() : service_->service().feeder()->next_timer();
      core::Duration next = arrived < jobs.size() ? origin + jobs[arrived].arrival : core::Duration::max();
      if (!running.empty()) next = std::min(next, running.begin()->first);
      clock_ = std::min(next, clock_ + std::max(timer - now().steady, core::Duration{1}));
      for (; !running.empty() && running.begin()->first == clock_; running.erase(running.begin()))
        call("POST", "/v1/complete", {{"leases", {running.begin()->second}}});
      for (; arrived < jobs.size() && origin + jobs[arrived].arrival == clock_; ++arrived)
        submit(jobs[arrived], arrived);
      for (const auto& [machine, leased] : lease_on(machines)) {
        const std::size_t index = std::stoul(leased["payload"].get<std::string>());
        starts.push_back({index + 1, job::seconds(clock_ - origin), machine + 1});
        running.emplace(clock_ + jobs[index].runtime, leased["lease"]);
      }
    }
    std::ranges::sort(starts, {}, &Start::job);
    return starts;
  }

  std::vector<Start> simulate(const std::vector<Job>& jobs, const std::vector<int>& machines,
                              const std::string& policy) {
    std::string trace = "id,user,gpus,runtime,arrival,estimate\n";
    for (std::size_t id = 0; const Job& one : jobs) {
      trace += fmt::format("{},{},{},{}us,{}us,{}\n", ++id, one.user, one.gpus, one.runtime.count(),
                           one.arrival.count(), one.more["labels"]["estimate"].get<std::string>());
    }
    write("trace.csv", trace);
    std::string command = "fairfeed simulate trace.csv --jobs-out out.csv --policy " + policy;
    for (const int gpus : machines) command += fmt::format(" --machine gpus={},jobs={}", gpus, slots);
    std::istringstream rows{
        sh(command + " >/dev/null && tail -n +2 out.csv | cut -d, -f2,5,7 | tr , ' ' | sort -n").out};
    std::vector<Start> starts;
    for (Start start; rows >> start.job >> start.second >> start.machine;) starts.push_back(start);
    return starts;
  }

  // All the workers ask in one turn, as idle workers that are waiting for jobs would.
  std::vector<std::pair<std::size_t, json>> lease_on(const std::vector<int>& machines) {
    std::vector<json> replies(machines.size());
    for (std::size_t index = 0; index < machines.size(); ++index) {
      ask("POST", "/v1/lease",
          {{"worker", std::to_string(index)},
           {"has", {{"gpus", machines[index]}}},
           {"max", slots},
           {"seats", slots},
           {"duration", "24h"}},
          replies[index]);
    }
    service_->turn(now());
    std::vector<std::pair<std::size_t, json>> leases;
    for (std::size_t index = 0; index < machines.size(); ++index) {
      for (const json& leased : replies[index].at("jobs")) leases.emplace_back(index, leased);
    }
    return leases;
  }

  void pass(core::Duration time) { clock_ += time; }

  static constexpr int slots = 16;
  bool heeds_timers = false;  // the server's own as well as the policy's, which are all that a simulation has

 private:
  [[nodiscard]] queue::Now now() const { return {core::Time{1h} + clock_, job::WallTime{400'000h} + clock_}; }

  void ask(const std::string& method, const std::string& route, const json& body, json& reply) {
    service_->accept({method, route, {}, body.dump(), service_->local_caller("owner")},
                     [&](const api::Reply& given) {
                       EXPECT_EQ(given.status, 200) << given.body;
                       reply = json::parse(given.body);
                     });
  }

  void submit(const Job& one, std::size_t index) {
    json spec{{"payload", std::to_string(index)}, {"user", one.user}, {"need", {{"gpus", one.gpus}}}};
    spec.update(one.more);
    call("POST", "/v1/jobs", {{"jobs", {spec}}});
  }

  core::Duration clock_{};
  store::Database database_ = store::open_scratch_queue(path());
  std::optional<api::Frontend> service_;
};

class MachinesUnder : public Machines, public testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Policies, MachinesUnder, testing::Values("balanced", "fair", "easy"));

// A job arrives at least every 20 seconds, so that no worker is away for long enough to be forgotten.
TEST_P(MachinesUnder, TheQueueStartsWhatTheSimulatorDoesAtTheSameTimesOnTheSameMachines) {
  restart();
  call("PUT", "/v1/policy",
       {{"text", sh("fairfeed policy apply " + GetParam() +
                    " >/dev/null && fairfeed policy show --json | jq -j .text")
                     .out}});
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
