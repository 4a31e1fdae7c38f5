// Both ends of the API, and the cron expressions that it takes.
#include <filesystem>

#include <fmt/core.h>

#include "api/bodies.h"
#include "api/frontend.h"
#include "client/agent.h"
#include "queue/cron.h"
#include "store/sqlite/driver.h"
#include "store/sqlite/schema.h"
#include "support/scratch.h"
#include "targets.h"
#include "text/display.h"

namespace fairfeed::fuzz {
namespace {

// Up to `end`, which is dropped.
std::string take_until(std::string_view& rest, char end) {
  const std::string_view taken = rest.substr(0, rest.find(end));
  rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
  return std::string{taken};
}

// [+]METHOD PATH[?NAME=VALUE&...] BODY. With the plus it is an admin's.
api::Request request_in(std::string_view line, const api::Frontend& frontend) {
  const bool is_admins = line.starts_with('+');
  line.remove_prefix(is_admins ? 1 : 0);
  api::Request request{.method = take_until(line, ' '),
                       .caller = frontend.local_caller(is_admins ? "root" : "ann")};
  const std::string target = take_until(line, ' ');
  std::string_view query = target;
  request.path = take_until(query, '?');
  while (!query.empty()) {
    const std::string name = take_until(query, '=');
    request.query[name] = take_until(query, '&');
  }
  request.body = line;
  return request;
}

// Making the tables and preparing the statements takes far longer than an input does. So one database is
// kept, and its rows are put back as they were when it was new.
class ReusedQueue {
 public:
  ReusedQueue() {
    store::sqlite::migrate(database, store::sqlite::schema_steps());
    std::vector<std::string> tables;
    database("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name = 'sqlite_sequence'")
        .with()
        .each([&](const store::Statement& row) { tables.emplace_back(row.text(0)); });
    for (const std::string& table : tables) {
      resets_.push_back(fmt::format("DELETE FROM main.{}", table));
      if (database.integer("SELECT count(*) FROM " + table) == 0) continue;
      database.execute(fmt::format("CREATE TEMP TABLE new_{0} AS SELECT * FROM {0}", table).c_str());
      resets_.push_back(fmt::format("INSERT INTO main.{0} SELECT * FROM new_{0}", table));
    }
  }

  void reset() {
    database.begin_writing();
    for (const std::string& sql : resets_) database(sql.c_str()).with().run();
    database.commit();
    for (const auto& entry : std::filesystem::directory_iterator{folder.path()})
      std::filesystem::remove_all(entry);
  }

  test::Scratch folder;
  store::Database database = store::sqlite::connect(":memory:");

 private:
  std::vector<std::string> resets_;
};

}  // namespace

// The first line is the zone, and the rest is the expression.
void cron_expression(std::string_view bytes) try {
  const std::string zone = take_until(bytes, '\n');
  const queue::Cron cron{std::string{bytes}, zone};
  job::WallTime time{std::chrono::years{57} + std::chrono::days{70}};  // shortly before the clocks change
  for (int step = 0; step < 4; ++step) {
    const std::optional<job::WallTime> next = cron.next_after(time);
    if (!next) return;
    require(*next > time, "the next time is not later");
    require(cron.next_after(time + (*next - time) / 2) == next,
            "the next time depends on when it is asked for");
    time = *next;
  }
} catch (const job::Refusal& refusal) {
  require(text::printable(refusal.what()) == refusal.what(), "a message is not safe to print");
}

// A request on each line, to a new queue.
void api_requests(std::string_view bytes) {
  static ReusedQueue reused;
  reused.reset();
  queue::Now now{core::Time{std::chrono::hours{1}}, job::WallTime{std::chrono::years{57}}};
  api::Frontend frontend{
      reused.database,
      {.folder = reused.folder.path(), .owner = "root", .serving = true, .runs_others = true},
      now};
  frontend.turn(now);
  while (!bytes.empty()) {
    std::optional<api::Reply> reply;
    frontend.accept(request_in(take_until(bytes, '\n'), frontend),
                    [&](api::Reply given) { reply = std::move(given); });
    for (int turn = 0; !reply; ++turn) {
      require(turn < 100, "a request is never answered");
      now = {now.steady + turn * std::chrono::seconds{1}, now.wall + turn * std::chrono::seconds{1}};
      frontend.turn(now);
    }
    require(frontend.service().health().failure().empty(), frontend.service().health().failure());
    require(reply->status < 500 && (!reply->is_json || job::Json::accept(reply->body)), reply->body);
  }
}

void lease_reply(std::string_view bytes) try {
  require(client::launches_in(std::string{bytes}).size() <= bytes.size() / 2,
          "it has more jobs than objects");
} catch (const QueueError&) {
}

}  // namespace fairfeed::fuzz
