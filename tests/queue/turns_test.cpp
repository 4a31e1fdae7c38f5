// The service on a clock of its own, where each step of SQLite takes a fixed time: who waits for how much
// work, and who is charged for what.
#include <numeric>
#include <random>

#include <gmock/gmock.h>
#include <sqlite3.h>

#include "queue/service.h"
#include "store/sqlite/driver.h"
#include "store/sqlite/schema.h"
#include "support/scratch.h"

namespace fairfeed::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

class Turns : public testing::Test {
 protected:
  using Awaited = std::shared_ptr<std::optional<queue::Reply>>;

  Turns() {
    database_.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF");
    store::sqlite::migrate(database_, store::sqlite::schema_steps());
    const auto tick = [](void* time) {
      *static_cast<core::Duration*>(time) += 4us;
      return 0;
    };
    sqlite3_progress_handler(store::sqlite::handle_of(database_), 100, tick, &clock);
    restart();
  }

  [[nodiscard]] queue::Now now() const {
    return {core::Time{1h} + clock, feeder::WallTime{400'000h} + clock};
  }
  queue::Service& service() { return service_.value(); }

  /// As after a crash, so nothing more is saved.
  void restart() {
    service_.reset();
    service_.emplace(
        database_,
        queue::Options{.owner = "owner", .serving = true, .stopwatch = [this] { return now().steady; }},
        now());
    turn();
  }

  void turn() {
    const core::Duration before = clock;
    service().turn(now());
    longest_turn = std::max(longest_turn, clock - before);
    clock += 100us;
    int pages = 0;
    int unused = 0;
    sqlite3_db_status(store::sqlite::handle_of(database_), SQLITE_DBSTATUS_CACHE_WRITE, &pages, &unused, 1);
    most_pages_in_a_turn = std::max(most_pages_in_a_turn, pages);
  }

  void pass(core::Duration time) {
    for (const core::Duration end = clock + time; clock < end; clock += 10ms) turn();
  }

  Awaited ask(const std::string& method, const std::string& path, const json& body = json::object(),
              const std::string& caller = "owner") {
    auto reply = std::make_shared<std::optional<queue::Reply>>();
    service().accept(
        {method, path, {}, body.dump(), {.id = caller, .name = caller, .role = queue::Role::admin}},
        [reply](queue::Reply given) { *reply = std::move(given); });
    return reply;
  }

  json call(const std::string& method, const std::string& path, const json& body = json::object()) {
    const Awaited reply = ask(method, path, body);
    while (!*reply) turn();
    EXPECT_EQ(reply->value().status, 200) << reply->value().body;
    return json::parse(reply->value().body);
  }

  void add(const std::string& user, std::size_t count, json like = json::object()) {
    like.update({{"user", user}, {"payload", ""}});
    call("POST", "/v1/jobs", {{"jobs", std::vector(count, like)}});
  }

  json lease(const json& request = json::object()) {
    return call("POST", "/v1/lease", request)["jobs"].at(0);
  }
  void complete(const json& leased) { call("POST", "/v1/complete", {{"leases", {leased["lease"]}}}); }
  std::string run_one() {
    const json leased = lease();
    complete(leased);
    return leased["user"];
  }

  void charge_by_run_time(const std::string& more = "") {
    call("PUT", "/v1/policy",
         {{"text", R"(node.users = { order = "fair_share", by = "user", charge = "runtime" })" + more}});
  }

  double usage() { return call("GET", "/internal/tree")["children"].at(0)["usage"]; }

  void set_read_only(bool on) {
    database_.execute(on ? "PRAGMA query_only = ON" : "PRAGMA query_only = OFF");
  }

  std::int64_t rows_in(const std::string& table) {
    return database_.integer("SELECT count(*) FROM " + table);
  }

  core::Duration clock{};
  int most_pages_in_a_turn = 0;
  core::Duration longest_turn{};

 private:
  Scratch folder_;
  store::Database database_ = store::sqlite::connect(folder_.path() / "queue.db");
  std::optional<queue::Service> service_;
};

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

// The jobs are changed, and the server restarts, at random points of the work on their dependencies.
TEST_F(Turns, HoldAJobThatComesAfterManyForExactlyThose) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random{seed};
    const std::string batch = std::to_string(seed);
    const std::vector<int> parents = call(
        "POST", "/v1/jobs", {{"jobs", std::vector<json>(90, {{"payload", ""}, {"batch", batch}})}})["ids"];
    std::map<int, std::vector<int>> children;
    std::set<int> done;
    const auto run_next = [&] {
      const json leased = call("POST", "/v1/lease")["jobs"];
      for (const json& one : leased) {
        for (const int parent : children[one["id"]]) EXPECT_TRUE(done.contains(parent)) << "seed " << seed;
        EXPECT_TRUE(done.insert(one["id"].get<int>()).second) << "seed " << seed;
        complete(one);
      }
      return !leased.empty();
    };
    int last = parents.back();
    for (int step = 0; step < 150; ++step) {
      const json any{
          {"ids", {parents[0] + static_cast<int>(random() % static_cast<unsigned>(last + 1 - parents[0]))}}};
      const auto action = random() % 20;
      if (action < 3) {
        std::vector<int> after;
        std::ranges::sample(parents, std::back_inserter(after), 60 + static_cast<int>(random() % 30), random);
        const json child{{"payload", ""}, {"batch", batch}, {"after", after}};
        for (const int id :
             call("POST", "/v1/jobs", {{"jobs", {child, child}}})["ids"].get<std::vector<int>>())
          children[last = id] = after;
      }
      if (action >= 3 && action < 5) call("POST", "/v1/cancel", any);
      if (action >= 5 && action < 9) call("POST", "/v1/retry", {{"batch", batch}, {"cancelled", true}});
      if (action == 9) restart();
      if (action > 9) run_next();
    }

    call("POST", "/v1/cancel", {{"ids", {parents.back()}}});
    pass(1s);
    for (const auto& [child, after] : children) {
      if (after.empty() || after.back() != parents.back() || done.contains(parents.back())) continue;
      EXPECT_THAT(call("GET", "/v1/jobs/" + std::to_string(child))["state"],
                  testing::AnyOf("failed", "cancelled"));
    }
    call("POST", "/v1/retry", {{"batch", batch}, {"cancelled", true}});
    for (int idle = 0; idle < 100;) idle = run_next() ? 0 : idle + 1;
    ASSERT_EQ(done.size(), last + 1 - parents[0]) << "seed " << seed;
    ASSERT_EQ(rows_in("dependency"), 0) << "seed " << seed;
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
                "/v1/jobs", {{"jobs", std::vector<json>(30, {{"payload", ""}, {"after", parents}})}}),
            200);
  EXPECT_EQ(call("GET", "/v1/status")["total"]["queued"], 1'030);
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
