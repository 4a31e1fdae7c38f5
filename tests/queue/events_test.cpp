// Every change of a job's state is one numbered event, and nothing happens to a job before its commit.
#include <random>

#include "api/access.h"
#include "turns.h"

namespace fairfeed::test {
namespace {

using job::State;

class Events : public Turns {
 protected:
  struct Seen {
    job::JobId job;
    State from;
    State to;
    std::string reason;
  };

  std::vector<Seen> all() {
    std::vector<Seen> seen;
    store::Transaction transaction{database};
    store::Events{transaction}.read(0, [&](const job::Event& event, job::WallTime /*time*/) {
      seen.push_back({event.job, event.from, event.to, std::string{event.reason}});
      EXPECT_EQ(event.number, seen.size());
    });
    return seen;
  }

  void do_anything(std::mt19937& random) {
    const json any{{"ids", {1 + random() % jobs}}};
    const auto action = random() % 12;
    if (action < 2) {
      add(std::to_string(random() % 3), 1,
          {{"retries", 1}, {"after", action == 0 ? any["ids"] : json::array()}});
      ++jobs;
    }
    if (action == 2) call("POST", "/v1/cancel", any);
    if (action == 3) call("POST", "/v1/boost", any);
    if (action == 4) call("POST", "/v1/retry", any);
    if (action == 5) restart();
    if (action == 6) pass(300ms);
    if (action < 7) return;
    const json leased = call("POST", "/v1/lease")["jobs"];
    for (const json& one : leased) {
      if (action > 7) call("POST", action < 10 ? "/v1/fail" : "/v1/complete", {{"leases", {one["lease"]}}});
    }
  }

  unsigned jobs = 1;
};

TEST_F(Events, LeadEachJobToItsStateAndAddUpToTheCounts) {
  std::mt19937 random{7};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time
  add("0", 1);
  for (int step = 0; step < 1'500; ++step) do_anything(random);
  pass(1s);

  std::map<job::JobId, State> states;
  for (const Seen& event : all()) {
    State& state = states.try_emplace(event.job, State::absent).first->second;
    ASSERT_EQ(event.from, std::exchange(state, event.to)) << "job " << static_cast<int>(event.job);
  }
  ASSERT_EQ(states.size(), jobs);
  std::map<std::string, int> counts;
  for (const auto& [job, state] : states) {
    EXPECT_EQ(call("GET", "/v1/jobs/" + std::to_string(static_cast<int>(job)))["state"], job::name_of(state));
    ++counts[std::string{job::name_of(state == State::held ? State::queued : state)}];
  }
  const json total = call("GET", "/v1/status")["total"];
  for (const char* state : {"queued", "running", "done", "failed", "cancelled"})
    EXPECT_EQ(total[state], counts[state]) << state;
  EXPECT_GT(counts["done"] * counts["failed"] * counts["cancelled"], 0);
}

TEST_F(Events, KeepHowARetriedJobHadEnded) {
  add("ann", 1);
  call("POST", "/v1/cancel", {{"ids", {1}}});
  call("POST", "/v1/retry", {{"ids", {1}}});
  const json first = lease();
  EXPECT_EQ(first["attempt"], 1);
  call("POST", "/v1/cancel", {{"ids", {1}}});
  call("POST", "/v1/fail", {{"leases", {first["lease"]}}, {"ending", "interrupted"}});
  call("POST", "/v1/retry", {{"ids", {1}}});
  run_one();

  EXPECT_EQ(all().at(1).reason, "it was cancelled by owner");
  const json shown = call("GET", "/v1/jobs/1");
  EXPECT_EQ(shown["state"], "done");
  EXPECT_EQ(shown["attempts"][0]["reason"], "it was cancelled");
}

TEST_F(Events, AreDeletedWithTheirJobsAndTheCountsStay) {
  add("ann", 3);
  for (int job = 0; job < 3; ++job) run_one();
  clock += std::chrono::days{31};
  pass(1s);
  EXPECT_EQ(rows_in("job"), 0);
  EXPECT_EQ(rows_in("event"), 1);
  restart();
  EXPECT_EQ(call("GET", "/v1/status")["total"]["done"], 3);
}

TEST_F(Events, ACancelThatIsNotCommittedStopsNoJob) {
  add("ann", 1);
  const json leases{{"leases", {lease()["lease"]}}};
  sqlite3* handle = store::sqlite::handle_of(database);
  sqlite3_commit_hook(
      handle, [](void* /*unused*/) { return 1; }, nullptr);
  const Awaited cancel = ask("POST", "/v1/cancel", {{"ids", {1}}});
  while (!*cancel) turn();
  sqlite3_commit_hook(handle, nullptr, nullptr);
  ASSERT_EQ(cancel->value().status, 503);
  pass(2s);
  EXPECT_EQ(call("POST", "/v1/heartbeat", leases)["cancelled"], json::array());
}

}  // namespace
}  // namespace fairfeed::test
