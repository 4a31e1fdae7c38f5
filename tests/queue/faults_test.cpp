// The service, its feeder and its store, with workers and clients on a network that loses and repeats, clocks
// that jump, and a database that fails at any step. Jobs are preempted, outlive their workers' processes, and
// come from a schedule, and one worker is a pilot that gets evicted. FAIRFEED_SEEDS sets how many histories
// are tried.
#include <cstdlib>
#include <random>

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sqlite3.h>

#include "api/frontend.h"
#include "job/fields.h"
#include "store/sqlite/driver.h"
#include "store/sqlite/schema.h"

namespace fairfeed::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

constexpr std::size_t limit_of_slots = 4;
constexpr auto lease_time = 10s;
constexpr unsigned pilot = 2;  // of the three workers

std::string limited_policy(std::string_view charge) {
  return fmt::format(R"(demand = {{ slots = 1 }}
preemption = {{ min_runtime = 0, min_wait = 0 }}
node.users = {{ order = "fair_share", by = "user", charge = "{}", burst = 0, shares = {{ b = 3 }}, limit = {{ slots = 4 }} }}
)",
                     charge);
}

class World {
 public:
  World(store::Database& database, unsigned seed)
      : database_(database), random_(seed), by_time_(seed % 2 == 0), defers_(seed % 3 == 0) {
    for (const char* table :
         {"job", "waiting", "claim", "attempt", "held", "dependency", "ended", "stream", "standing", "tally",
          "journal", "member", "event", "machine", "schedule", "setting WHERE name = 'tallied'"}) {
      database.execute(fmt::format("DELETE FROM {}", table).c_str());
    }
    sqlite3_progress_handler(
        store::sqlite::handle_of(database), 5,
        [](void* fuse) { return static_cast<int>(--*static_cast<int*>(fuse) == 0); }, &fuse_);
    restart();
    call("PUT", "/v1/policy", {{"text", limited_policy(by_time_ ? "runtime" : "jobs")}});
  }
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World() { sqlite3_progress_handler(store::sqlite::handle_of(database_), 0, nullptr, nullptr); }

  void stormy_step() {
    const unsigned action = pick(23);
    lossy_ = true;
    if (action < 5) submit();
    if (action >= 5 && action < 10) lease(pick(3));
    if (action >= 10 && action < 15) report();
    if (action == 15) heartbeat();
    if (action == 16 && !acknowledged_.empty())
      call("POST", pick(2) == 0 ? "/v1/cancel" : "/v1/boost", {{"ids", {any_job()}}});
    if (action == 17) pass(std::chrono::seconds{pick(14)});
    if (action == 18) now_.wall += std::chrono::hours{static_cast<int>(pick(5)) - 2};
    if (action == 19) restart();
    if (action == 20) schedule();
    if (action == 21) replace_process(pick(3));
    if (action == 22) evict_pilot();
    lossy_ = false;
  }

  void expect_all_to_end_once() {
    pass(24h);  // a lease that grows with its job's age can be long, once the clock has jumped
    call("DELETE", "/v1/schedules", {{"name", "tick"}});
    now_.wall += 100h;
    for (int round = 0;
         round < 300 &&
         database_.integer("SELECT (SELECT count(*) FROM job) - count(*) FROM attempt WHERE verdict > 0") > 0;
         ++round) {
      pass(lease_time + 1s);
      now_.wall += 1h;
      lease(0);
      while (!leases_.empty()) finish(leases_.size() - 1, true);
    }
    ASSERT_EQ(database_.integer("SELECT count(*) FROM job WHERE (SELECT count(*) FROM attempt WHERE job = id "
                                "AND verdict > 0) != 1"),
              0);
    for (const auto& [key, id] : acknowledged_)
      ASSERT_EQ(database_("SELECT id FROM job WHERE key = $1").with(key).number(), id) << key;
    for (const auto& [id, attempt] : completed_)
      ASSERT_EQ(database_("SELECT number FROM attempt WHERE job = $1 AND verdict = 1").with(id).number(),
                attempt)
          << id;
    ASSERT_EQ(database_.integer("SELECT (SELECT count(*) FROM waiting) + (SELECT count(*) FROM claim) + "
                                "(SELECT count(*) FROM held)"),
              0);
    pass({});  // commits the fold that those reads may have caused
    store::Tables stored{database_, store::Mode::shared};
    ASSERT_EQ(stored.claims.all().size(), 0);
    const store::Tallies& tallies = stored.tallies;
    for (const char* user : {"a", "b"}) ASSERT_EQ(tallies.of(user).unfinished, 0);
    ASSERT_EQ(tallies.total().jobs(), database_.integer("SELECT count(*) FROM job"));

    leases_.clear();

    // All of the limit, and of a worker's devices, is free again.
    call("POST", "/v1/jobs", {{"jobs", std::vector<json>(9, {{"payload", ""}, {"need", {{"gpus", 1}}}})}});
    for (unsigned worker = 0; worker < 3; ++worker) lease(worker);
    ASSERT_EQ(leases_.size(), limit_of_slots);
  }

  void expect_shares_to_hold() {
    for (const char* user : {"a", "b"})
      call("POST", "/v1/jobs", {{"jobs", std::vector<json>(50, {{"payload", ""}, {"user", user}})}});
    for (int round = 0; round < 40; ++round) {
      if (pick(2) == 0) restart();
      const json leased = call("POST", "/v1/lease", json::object()).value().at("jobs").at(0);
      for (int part = by_time_ && leased["user"] == "b" ? 3 : 1; part > 0; --part) {
        pass(1s);
        if (pick(2) == 0) restart();
      }
      call("POST", "/v1/complete", {{"leases", {leased["lease"]}}});
    }
    // By time, b's jobs take three times as long, which its share makes up for.
    ASSERT_NEAR(static_cast<double>(store::Tables(database_, store::Mode::shared).tallies.of("a").done),
                by_time_ ? 20 : 10, 1);
  }

 private:
  struct Held {
    json told;
    unsigned worker;
    core::Time until;
    bool reported = false;
  };

  unsigned pick(std::size_t count) { return static_cast<unsigned>(random_() % count); }
  std::int64_t any_job() { return std::next(acknowledged_.begin(), pick(acknowledged_.size()))->second; }

  void restart() {
    service_.reset();
    service_.emplace(database_,
                     queue::Options{.owner = "owner",
                                    .serving = true,
                                    .checkpoint_every = {},
                                    .least_deferred = defers_ ? 1 : store::usual_least_deferred,
                                    .first_token = std::uint64_t{++starts_} << 20U},
                     now_);
    service_->turn(now_);
  }

  void pass(core::Duration time) {
    now_.steady += time;
    now_.wall += time;
    for (int turn = 0; turn < 3; ++turn) service_.value().turn(now_);
  }

  // Empty if it failed, or its reply was lost.
  std::optional<json> call(const std::string& method, const std::string& path, const json& body) {
    auto reply = std::make_shared<std::optional<api::Reply>>();
    api::Frontend& service = service_.value();
    service.accept({method, path, {}, body.dump(), service.local_caller("owner")},
                   [reply](api::Reply given) { *reply = std::move(given); });
    const bool fails = lossy_ && pick(5) == 0;
    fuse_ = fails ? 1 + static_cast<int>(pick(150)) : 0;
    service.turn(now_);
    const bool crashed = fails && fuse_ <= 0 && pick(2) == 0;
    fuse_ = 0;
    if (crashed) restart();
    const api::Reply got = reply->value_or(api::Reply{0});
    if (crashed || got.status != 200 || (lossy_ && pick(8) == 0)) return std::nullopt;
    return json::parse(got.body);
  }

  // A key is often one that has been sent before.
  void submit() {
    const std::string key = std::to_string(pick(25));
    json job{{"payload", key},
             {"key", key},
             {"user", std::stoi(key) % 2 == 0 ? "a" : "b"},
             {"retries", pick(3)},
             {"preemptible", pick(2) == 0},
             {"need", {{"gpus", pick(3)}}}};
    if (pick(4) == 0 && !acknowledged_.empty()) job["after"] = {any_job()};
    if (pick(6) == 0) job["at"] = job::seconds(now_.wall + 5s);
    if (const std::optional<json> reply = call("POST", "/v1/jobs", {{"jobs", {job}}})) {
      ASSERT_EQ(acknowledged_.try_emplace(key, (*reply)["ids"][0]).first->second, (*reply)["ids"][0]);
    }
  }

  void schedule() {
    call("POST", "/v1/schedules",
         {{"name", "tick"}, {"cron", "* * * * *"}, {"job", {{"payload", "tick"}, {"user", "a"}}}});
    now_.wall += 1min;
  }

  // The new process finds some of the old one's jobs still running, and says which.
  void replace_process(unsigned worker) {
    json holding = json::array();
    for (Held& held : leases_) {
      if (held.worker != worker) continue;
      held.reported = held.reported || pick(2) == 0;
      if (!held.reported) holding.push_back(held.told["lease"]);
    }
    lease(worker, {{"holding", holding}});
  }

  void evict_pilot() {
    for (Held& held : leases_) {
      if (held.worker == pilot) give_back(held);
    }
  }

  void give_back(Held& held) {
    held.reported = true;
    call("POST", "/v1/fail", {{"leases", {held.told["lease"]}}, {"ending", "interrupted"}});
  }

  void lease(unsigned worker, json asked = json::object(), const std::optional<json>& completing = {}) {
    asked.update({{"worker", std::to_string(worker)},
                  {"has", {{"gpus", 2}}},
                  {"seats", 3},
                  {"max", 3},
                  {"duration", lease_time.count()},
                  {"grows", lossy_ && worker == 1},
                  {"evictable", worker == pilot}});
    if (worker == pilot && lossy_) asked["time_left"] = 1 + pick(30);
    maybe_ask_and_never_hear();
    if (completing) asked["complete"] = {{"leases", {(*completing)["lease"]}}};
    const auto reply = call("POST", "/v1/lease", asked);
    if (completing && reply) note_completion(*completing, *reply);
    for (const json& told : reply ? (*reply)["jobs"] : json::array()) {
      if (told["payload"] == "tick") expect_one_tick_at_a_time();
      std::size_t live = 1;
      for (const Held& other : leases_) {
        if (other.reported || other.until <= now_.steady) continue;
        ++live;
        ASSERT_NE(other.told["id"], told["id"]) << "two live leases";
        for (const json& gpu : other.worker == worker ? other.told["devices"]["gpus"] : json::array())
          ASSERT_THAT(told["devices"]["gpus"], testing::Not(testing::Contains(gpu)));
      }
      ASSERT_LE(live, limit_of_slots);
      ASSERT_FALSE(completed_.contains(told["id"]));
      leases_.push_back({told, worker, now_.steady + lease_time});
    }
  }

  // A fourth worker asks in the same turn as the next, so that two machines are on offer at once.
  void maybe_ask_and_never_hear() {
    if (!lossy_ || pick(6) != 0) return;
    json asked{{"worker", "deaf"}, {"has", {{"gpus", 1}}}, {"seats", 2}, {"duration", lease_time.count()}};
    if (pick(3) == 0) asked["has"][fmt::format("r{}", pick(9))] = 1;
    if (pick(3) == 0) asked["handlers"] = json::array({"", std::to_string(pick(3))});
    if (pick(3) == 0) asked["time_left"] = 1 + pick(30);
    api::Frontend& service = service_.value();
    service.accept({"POST", "/v1/lease", {}, asked.dump(), service.local_caller("owner")},
                   [](const api::Reply&) {});
  }

  void heartbeat() {
    if (leases_.empty()) return;
    Held& held = leases_[pick(leases_.size())];
    const auto reply = call("POST", "/v1/heartbeat", {{"leases", {held.told["lease"]}}});
    if (reply && (*reply)["stale"].empty()) held.until = now_.steady + lease_time;
    if (reply && !(*reply)["cancelled"].empty()) give_back(held);
  }

  void report() {
    if (leases_.empty()) return;
    const std::size_t index = pick(leases_.size());
    if (pick(3) != 0) return finish(index, pick(2) == 0);
    leases_[index].reported = true;
    lease(leases_[index].worker, json::object(), std::make_optional(leases_[index].told));
  }

  void note_completion(const json& told, const json& reply) {
    if (!reply["stale"].empty()) return;
    ASSERT_TRUE(completed_.emplace(told["id"], told["attempt"]).second) << "two results";
  }

  void expect_one_tick_at_a_time() {
    ASSERT_EQ(database_.integer("SELECT count(*) FROM job WHERE batch = 'tick' AND NOT EXISTS "
                                "(SELECT 1 FROM attempt WHERE job = id AND verdict > 0)"),
              1);
  }

  // In a storm it may be kept, and reported again.
  void finish(std::size_t index, bool well) {
    Held& held = leases_[index];
    held.reported = true;
    const auto reply = call("POST", well ? "/v1/complete" : "/v1/fail", {{"leases", {held.told["lease"]}}});
    if (well && reply) note_completion(held.told, *reply);
    if (!lossy_ || pick(3) != 0) leases_.erase(leases_.begin() + static_cast<std::ptrdiff_t>(index));
  }

  store::Database& database_;
  std::mt19937 random_;
  bool by_time_;
  bool defers_;  // every start and end, as if it were of a large batch
  queue::Now now_{core::Time{1h}, job::WallTime{400'000h}};
  std::optional<api::Frontend> service_;
  unsigned starts_ = 0;
  int fuse_ = 0;
  bool lossy_ = false;
  std::map<std::string, std::int64_t> acknowledged_;
  std::map<std::int64_t, std::int64_t> completed_;
  std::vector<Held> leases_;
};

class Faults : public testing::Test {
 protected:
  Faults() { store::sqlite::migrate(database, store::sqlite::schema_steps()); }

  static unsigned seeds() {
    const char* asked = std::getenv("FAIRFEED_SEEDS");  // NOLINT(concurrency-mt-unsafe): one thread
#ifdef FAIRFEED_SANITIZED
    constexpr unsigned usual = 300;
#else
    constexpr unsigned usual = 2'000;
#endif
    return asked != nullptr ? static_cast<unsigned>(std::stoul(asked)) : usual;
  }

  store::Database database = store::sqlite::connect(":memory:");
};

TEST_F(Faults, NoJobIsLostOrDoubledAndNoLimitLeaks) {
  std::int64_t preempted = 0;
  std::int64_t scheduled = 0;
  for (unsigned seed = 1; seed <= seeds() && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    World world{database, seed};
    EXPECT_NO_THROW({
      for (int step = 0; step < 60; ++step) world.stormy_step();
      world.expect_all_to_end_once();
    });
    preempted += database.integer(fmt::format("SELECT count(*) FROM attempt WHERE ending = {}",
                                              static_cast<int>(job::Ending::preempted)));
    scheduled += database.integer("SELECT count(*) FROM job WHERE batch = 'tick'");
  }
  EXPECT_GT(preempted, 0);
  EXPECT_GT(scheduled, 0);
}

TEST_F(Faults, SharesHoldAcrossRestarts) {
  for (unsigned seed = 1; seed <= seeds() / 20 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    World{database, seed}.expect_shares_to_hold();
  }
}

}  // namespace
}  // namespace fairfeed::test
