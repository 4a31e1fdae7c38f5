// The service on a clock of its own, where each step of SQLite takes a fixed time.
#pragma once

#include <gmock/gmock.h>
#include <sqlite3.h>

#include "api/frontend.h"
#include "store/sqlite/driver.h"
#include "store/sqlite/schema.h"
#include "support/scratch.h"

namespace fairfeed::test {

using namespace std::chrono_literals;
using nlohmann::json;

class Turns : public testing::Test {
 protected:
  using Awaited = std::shared_ptr<std::optional<api::Reply>>;

  Turns() {
    database.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF");
    store::sqlite::migrate(database, store::sqlite::schema_steps());
    const auto tick = [](void* time) {
      *static_cast<core::Duration*>(time) += 4us;
      return 0;
    };
    sqlite3_progress_handler(store::sqlite::handle_of(database), 100, tick, &clock);
    restart();
  }

  [[nodiscard]] queue::Now now() const { return {core::Time{1h} + clock, job::WallTime{400'000h} + clock}; }
  api::Frontend& service() { return service_.value(); }

  /// As after a crash, so nothing more is saved.
  void restart() {
    service_.reset();
    service_.emplace(
        database,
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
    sqlite3_db_status(store::sqlite::handle_of(database), SQLITE_DBSTATUS_CACHE_WRITE, &pages, &unused, 1);
    most_pages_in_a_turn = std::max(most_pages_in_a_turn, pages);
    pages_written += pages;
  }

  void pass(core::Duration time) {
    for (const core::Duration end = clock + time; clock < end; clock += 10ms) turn();
  }

  Awaited ask(const std::string& method, const std::string& path, const json& body = json::object(),
              const std::string& caller = "owner") {
    auto reply = std::make_shared<std::optional<api::Reply>>();
    service().accept(
        {method, path, {}, body.dump(), {.id = caller, .name = caller, .role = queue::Role::admin}},
        [reply](api::Reply given) { *reply = std::move(given); });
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

  void set_read_only(bool on) { database.execute(on ? "PRAGMA query_only = ON" : "PRAGMA query_only = OFF"); }

  std::int64_t rows_in(const std::string& table) { return database.integer("SELECT count(*) FROM " + table); }

  core::Duration clock{};
  int most_pages_in_a_turn = 0;
  int pages_written = 0;
  core::Duration longest_turn{};

  Scratch folder;
  store::Database database = store::sqlite::connect(folder.path() / "queue.db");

 private:
  std::optional<api::Frontend> service_;
};

}  // namespace fairfeed::test
