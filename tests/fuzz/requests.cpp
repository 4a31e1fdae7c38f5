// Both ends of the API.
#include "api/bodies.h"
#include "api/frontend.h"
#include "client/agent.h"
#include "store/sqlite/driver.h"
#include "store/sqlite/schema.h"
#include "support/scratch.h"
#include "targets.h"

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

}  // namespace

// A request on each line, to a new queue.
void api_requests(std::string_view bytes) {
  const test::Scratch folder;
  store::Database database = store::sqlite::connect(":memory:");
  store::sqlite::migrate(database, store::sqlite::schema_steps());
  queue::Now now{core::Time{std::chrono::hours{1}}, job::WallTime{std::chrono::years{57}}};
  api::Frontend frontend{
      database, {.folder = folder.path(), .owner = "root", .serving = true, .runs_others = true}, now};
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
