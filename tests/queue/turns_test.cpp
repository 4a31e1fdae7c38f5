// The service on a clock of its own, where each step of SQLite takes a fixed time: who waits for how much
// work, and who is charged for what.
#include <numeric>

#include <gmock/gmock.h>
#include <sqlite3.h>

#include "queue/service.h"
#include "store/sqlite/driver.h"
#include "store/sqlite/schema.h"

namespace fairfeed::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

class Turns : public testing::Test {
 protected:
  using Awaited = std::shared_ptr<std::optional<queue::Reply>>;

  Turns() {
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

  core::Duration clock{};
  core::Duration longest_turn{};

 private:
  store::Database database_ = store::sqlite::connect(":memory:");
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

}  // namespace
}  // namespace fairfeed::test
