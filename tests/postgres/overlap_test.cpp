// A leader that begins a turn while the last one's commit is in flight, and a database that fails some
// commits.
#include <random>

#include <fmt/format.h>

#include "api/frontend.h"
#include "application.h"
#include "store/queue.h"

namespace fairfeed::test {
namespace {

using namespace std::chrono_literals;

class Overlapping : public Application {
 protected:
  struct Worker {
    Json held = Json::array();
    bool is_asking = false;
    bool has_failed = false;
  };

  static constexpr int backlog = 6'000;

  void send(const std::string& path, const Json& body, api::Answer answer) {
    const auto is_there = [this] {
      overlaps += frontend.service().transaction().has_commit_in_flight() ? 1 : 0;
      return true;
    };
    frontend.accept({"POST", path, {}, body.dump(), frontend.local_caller("owner"), is_there},
                    std::move(answer));
  }

  // Completes the worker's jobs, and either leases more in the same request or leaves that for its next one.
  void ask(Worker& worker, bool in_one_request) {
    const Json completion = leases_of(worker);
    Json asked{{"max", 150}, {"duration", 3600}};
    if (!worker.held.empty()) asked["complete"] = completion;
    const bool leases = in_one_request || worker.held.empty();
    worker.is_asking = true;
    send(leases ? "/v1/lease" : "/v1/complete", leases ? asked : completion, [&](const api::Reply& reply) {
      worker.is_asking = false;
      if (reply.status != 200) {
        ++errors;
        worker.has_failed = true;
        return;
      }
      EXPECT_EQ(rows_of(worker.held, "attempt"), worker.held.size()) << "a completion was not stored";
      worker.held = Json::parse(reply.body).value("jobs", Json::array());
      EXPECT_EQ(rows_of(worker.held, "waiting"), 0) << "a lease was not stored";
    });
  }

  // As our own agent does, the worker does not report a job again once it has heard that its lease is stale.
  void send_heartbeat(Worker& worker) {
    worker.has_failed = false;
    if (worker.held.empty()) return;
    worker.is_asking = true;
    send("/v1/heartbeat", leases_of(worker), [&](const api::Reply& reply) {
      worker.is_asking = false;
      if (reply.status != 200 || Json::parse(reply.body)["stale"].empty()) return;
      worker.held = Json::array();
      ++given_up;
    });
  }

  static Json leases_of(const Worker& worker) {
    Json tokens = Json::array();
    for (const Json& held : worker.held) tokens.push_back(held["lease"]);
    return {{"leases", tokens}};
  }

  // Counts what another connection can see.
  std::size_t rows_of(const Json& jobs, const char* table) {
    std::vector<std::int64_t> ids{0};
    for (const Json& leased : jobs) ids.push_back(leased["id"]);
    return static_cast<std::size_t>(witness.integer(
        fmt::format("SELECT count(*) FROM {} WHERE job IN ({})", table, fmt::join(ids, ","))));
  }

  void turn() {
    now.steady += 20ms;
    now.wall += 20ms;
    frontend.turn(now);
  }

  int overlaps = 0;
  int errors = 0;
  int given_up = 0;
  std::array<Worker, 4> workers;
  queue::Now now = queue::Now::read();
  store::Database database = store::open_queue(queue_name);
  store::Database witness = connect();
  api::Frontend frontend{database, {.owner = "owner", .serving = true, .overlaps_commits = true}, now};
};

TEST_F(Overlapping, NoWorkerHearsOfAnythingThatIsNotStored) {
  Json jobs;
  for (int job = 0; job < backlog; ++job)
    jobs.push_back({{"payload", ""}, {"user", std::to_string(job % 5)}});
  for (auto first = jobs.begin(); first != jobs.end(); first += 1'000)
    send("/v1/jobs", {{"jobs", Json(first, first + 1'000)}}, [](const api::Reply&) {});
  while (witness.integer("SELECT count(*) FROM waiting") < backlog) turn();
  postgres.sql(R"sql(
    CREATE SEQUENCE public.commits; GRANT ALL ON public.commits TO team;
    CREATE FUNCTION public.trouble() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      PERFORM pg_sleep(0.01);
      IF nextval('public.commits') % 7 = 0 THEN RAISE 'no room'; END IF;
      RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER trouble AFTER INSERT ON fairfeed.journal INITIALLY DEFERRED FOR EACH ROW
      WHEN (NEW.book = 'claim') EXECUTE FUNCTION public.trouble())sql");

  std::mt19937 random{1};  // NOLINT(cert-msc32-c, cert-msc51-cpp): the test is seeded
  for (int round = 0; round < 5'000 && !HasFailure(); ++round) {
    if (round % 20 == 0 && witness.integer("SELECT count(*) FROM attempt") == backlog) break;
    for (Worker& worker : workers) {
      if (worker.has_failed) send_heartbeat(worker);
    }
    Worker& worker = workers.at(random() % workers.size());
    if (!worker.is_asking) ask(worker, random() % 3 != 0);
    turn();
  }
  EXPECT_EQ(postgres.sql("SELECT count(*), max(number) FROM fairfeed.attempt"), fmt::format("{}|1", backlog));
  EXPECT_GT(overlaps, 0);
  EXPECT_GT(errors, 0);
  EXPECT_GT(given_up, 0);
}

}  // namespace
}  // namespace fairfeed::test
