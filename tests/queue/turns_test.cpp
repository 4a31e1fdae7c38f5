// Who waits for how much work, and who is charged for what.
#include "turns.h"

#include <numeric>
#include <random>

namespace fairfeed::test {
namespace {

TEST_F(Turns, AreShortThoughEachJobComesAfterAThousand) {
  add("ann", 1'000);
  const core::Duration plain_submit = std::exchange(longest_turn, {});
  std::vector<int> parents(1'000);
  std::iota(parents.begin(), parents.end(), 1);
  add("ann", 100, {{"after", parents}, {"batch", "b"}});
  call("POST", "/v1/cancel", {{"batch", "b"}});
  call("POST", "/v1/retry", {{"batch", "b"}, {"cancelled", true}});
  call("POST", "/v1/cancel", {{"ids", {1}}});
  while (call("GET", "/v1/status")["total"]["failed"] != 100) continue;
  EXPECT_LT(longest_turn, 3 * plain_submit);
}

// Jobs that come after many of 90 others.
class ManyParents : public Turns {
 protected:
  void begin(unsigned seed) {
    random_.seed(seed);
    batch_ = std::to_string(seed);
    parents = call("POST", "/v1/jobs",
                   {{"jobs", std::vector<json>(90, {{"payload", ""}, {"batch", batch_}})}})["ids"]
                  .get<std::vector<int>>();
    children.clear();
    done.clear();
    last = parents.back();
  }

  void do_anything() {
    const int any = parents[0] + static_cast<int>(random_() % static_cast<unsigned>(last + 1 - parents[0]));
    const auto action = random_() % 20;
    if (action < 3) add_children();
    if (action >= 3 && action < 5) call("POST", "/v1/cancel", {{"ids", {any}}});
    if (action >= 5 && action < 9) retry_all();
    if (action == 9) restart();
    if (action > 9) run_next();
  }

  void retry_all() { call("POST", "/v1/retry", {{"batch", batch_}, {"cancelled", true}}); }

  bool run_next() {
    const json leased = call("POST", "/v1/lease")["jobs"];
    for (const json& one : leased) {
      for (const int parent : children[one["id"]]) EXPECT_TRUE(done.contains(parent));
      EXPECT_TRUE(done.insert(one["id"].get<int>()).second);
      complete(one);
    }
    return !leased.empty();
  }

  std::vector<int> parents;
  std::map<int, std::vector<int>> children;
  std::set<int> done;
  int last = 0;

 private:
  void add_children() {
    std::vector<int> after;
    std::ranges::sample(parents, std::back_inserter(after), 60 + static_cast<int>(random_() % 30), random_);
    const json child{{"payload", ""}, {"batch", batch_}, {"after", after}};
    for (const int id : call("POST", "/v1/jobs", {{"jobs", {child, child}}})["ids"].get<std::vector<int>>())
      children[last = id] = after;
  }

  std::mt19937 random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): `begin` seeds it
  std::string batch_;
};

// The jobs are changed, and the server restarts, at random points of the work on their dependencies.
TEST_F(ManyParents, AJobIsHeldForExactlyThoseThatItComesAfter) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    begin(seed);
    for (int step = 0; step < 150; ++step) do_anything();

    call("POST", "/v1/cancel", {{"ids", {parents.back()}}});
    pass(1s);
    for (const auto& [child, after] : children) {
      if (after.empty() || after.back() != parents.back() || done.contains(parents.back())) continue;
      EXPECT_THAT(call("GET", "/v1/jobs/" + std::to_string(child))["state"],
                  testing::AnyOf("failed", "cancelled"));
    }
    retry_all();
    for (int idle = 0; idle < 100;) idle = run_next() ? 0 : idle + 1;
    ASSERT_EQ(done.size(), last + 1 - parents[0]);
    ASSERT_EQ(rows_in("dependency"), 0);
  }
}

TEST_F(Turns, WriteFewPagesThoughEachJobComesAfterAThousand) {
  add("ann", 1'000);
  std::vector<int> parents(1'000);
  std::iota(parents.begin(), parents.end(), 1);
  add("ann", 400, {{"after", parents}, {"batch", "b"}});
  while (rows_in("dependency WHERE after = 0") > 0) turn();
  ASSERT_EQ(rows_in("dependency"), 400'000);
  most_pages_in_a_turn = 0;
  add("ann", 6, {{"after", parents}});
  call("POST", "/v1/cancel", {{"batch", "b"}});
  pass(2s);
  EXPECT_LT(most_pages_in_a_turn, 500) << "each awaited job's rows have a page of their own";
}

TEST_F(Turns, KeepTheWalFileShortUnlessTheirCommitsAreLarge) {
  const std::int64_t page = database.integer("PRAGMA page_size");
  database.execute("CREATE TABLE filler (bytes); INSERT INTO filler VALUES ('')");
  const auto wal_pages_after = [&](int commits, std::int64_t pages_each) {
    const std::string update =
        "UPDATE filler SET bytes = randomblob(" + std::to_string(pages_each * page) + ")";
    for (int commit = 0; commit < commits; ++commit) database.execute(update.c_str());
    return std::ssize(folder.read("queue.db-wal")) / page;
  };
  EXPECT_THAT(wal_pages_after(200, 20), testing::AllOf(testing::Ge(400), testing::Le(500)));
  EXPECT_THAT(wal_pages_after(40, 500), testing::AllOf(testing::Ge(14'000), testing::Le(15'000)));
}

TEST_F(Turns, ThatFailNeverDenyWhatAnEarlierOneStored) {
  add("ann", 1'000);
  std::vector<int> parents(1'000);
  std::iota(parents.begin(), parents.end(), 1);
  const auto status_if_the_disk_fills = [&](const std::string& path, const json& body) {
    const Awaited reply = ask("POST", path, body);
    turn();
    set_read_only(true);
    while (!*reply) turn();
    set_read_only(false);
    pass(3s);
    return reply->value().status;
  };
  EXPECT_EQ(status_if_the_disk_fills(
                "/v1/jobs", {{"jobs", std::vector<json>(15, {{"payload", ""}, {"after", parents}})}}),
            200);
  EXPECT_EQ(call("GET", "/v1/status")["total"]["queued"], 1'015);
  EXPECT_EQ(status_if_the_disk_fills("/v1/cancel", {{"user", "owner"}}), 504);
}

TEST_F(Turns, LeaveDispatchMostOfTheTimeBesideLoopsThatAskWhy) {
  for (int part = 0; part < 3; ++part) add("ann", 5'000);
  const auto jobs_in_a_while = [&](std::size_t loops) {
    std::vector<Awaited> asking(loops);
    int jobs = 0;
    for (const core::Duration end = clock + 500ms; clock < end; ++jobs, run_one()) {
      for (std::size_t loop = 0; loop < loops; ++loop) {
        if (!asking[loop] || *asking[loop])
          asking[loop] = ask("GET", "/v1/jobs/15000/why", json::object(), std::to_string(loop));
      }
    }
    return jobs;
  };
  const int alone = jobs_in_a_while(0);
  EXPECT_GT(jobs_in_a_while(8), alone / 2);

  const Awaited status = ask("GET", "/v1/status", json::object(), "newcomer");
  clock += 5ms;
  turn();
  EXPECT_TRUE(*status) << "one who has not asked before goes first";
}

TEST_F(Turns, ChargeARunningJobOnceAcrossRestartsAndPolicies) {
  charge_by_run_time();
  add("ann", 3);
  const std::vector<json> leased{lease(), lease()};
  pass(1s);
  restart();
  pass(1s);
  charge_by_run_time("\n# another");
  pass(1s);
  for (const json& one : leased) complete(one);
  EXPECT_NEAR(usage(), 6, 0.1);
  restart();
  EXPECT_NEAR(usage(), 6, 0.1);
}

TEST_F(Turns, GiveABlockedUserOneBurstAcrossARestart) {
  call("PUT", "/v1/policy", {{"text", R"(node.users = { order = "fair_share", by = "user", burst = 10 })"}});
  add("carl", 1, {{"need", {{"gpus", 1}}}});
  add("ann", 600);
  for (int count = 0; count < 400; ++count) run_one();
  pass(200ms);
  restart();
  add("carl", 400);
  int in_a_row = 0;
  while (run_one() == "carl") ++in_a_row;
  EXPECT_THAT(in_a_row, testing::AllOf(testing::Ge(1), testing::Le(11)));
}

// The library's promise to newcomers holds in a queue too.
class Newcomers : public Turns {
 protected:
  int in_a_row(const std::string& user) {
    int count = 0;
    while (run_one() == user) ++count;
    return count;
  }
};

TEST_F(Newcomers, GetOneBurstBesideAJobThatWaitsForAGpu) {
  call("PUT", "/v1/policy", {{"text", R"(node.users = { order = "fair_share", by = "user", burst = 10 })"}});
  add("carl", 1, {{"need", {{"gpus", 1}}}});
  add("ann", 600);
  for (int count = 0; count < 400; ++count) run_one();
  add("bob", 400);
  EXPECT_THAT(in_a_row("bob"), testing::AllOf(testing::Ge(1), testing::Le(10)));
}

TEST_F(Newcomers, WaitOneRoundAtMostAfterAHugeCost) {
  call("PUT", "/v1/policy",
       {{"text", R"(node.users = { order = "fair_share", by = "user", charge = "cost" })"}});
  add("ann", 300, {{"labels", {{"cost", 1}}}});
  add("carl", 1, {{"labels", {{"cost", 100'000}}}});
  for (int count = 0; count < 10; ++count) run_one();
  add("bob", 1, {{"labels", {{"cost", 1}}}});
  EXPECT_LE(in_a_row("ann"), 1);
}

TEST_F(Newcomers, ShareAtOnceAfterAnEstimateThatWasFarTooLong) {
  charge_by_run_time();
  add("ann", 1, {{"labels", {{"estimate", "2h"}}}});
  add("ann", 100);
  const json first = lease();
  pass(500ms);
  add("bob", 100);
  pass(500ms);
  complete(first);
  std::map<std::string, int> runs;
  for (int count = 0; count < 40; ++count) {
    const json leased = lease();
    pass(200ms);
    complete(leased);
    ++runs[leased["user"]];
  }
  EXPECT_NEAR(runs["bob"], 20, 4);
}

// Two workers, in steps of 10 ms, which is how long each job but a report takes.
TEST_F(Newcomers, WithQuickJobsWaitForNoSlowOneOfAnothers) {
  charge_by_run_time();
  add("reports", 3);
  std::multimap<core::Duration, json> running;  // by when each ends
  std::optional<int> asked_at;
  for (int step = 0; step < 7'000; ++step) {
    if (step % 1'000 == 0) add("busy", 2'000);
    if (step % 100 == 3) add("light", 1);
    if (step % 100 == 3) asked_at = step;
    while (!running.empty() && running.begin()->first <= clock)
      complete(running.extract(running.begin()).mapped());
    while (running.size() < 2) {
      const json leased = lease({{"duration", 100}});
      if (leased["user"] == "light") asked_at.reset();
      running.emplace(clock + (leased["user"] == "reports" ? 60'000ms : 10ms), leased);
    }
    ASSERT_LE(step - asked_at.value_or(step), 2) << "in step " << step;
    clock += 10ms;
  }
}

}  // namespace
}  // namespace fairfeed::test
