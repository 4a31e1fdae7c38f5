// In a folder, the starts and ends of large batches wait in a journal. No caller can tell.
#include <fstream>
#include <random>

#include "core/limits.h"
#include "store/queue.h"
#include "store/sqlite/salvage.h"
#include "turns.h"

namespace fairfeed::test {
namespace {

class Batches : public Turns {
 protected:
  json lease_many(std::size_t count) {
    json tokens = json::array();
    const json reply = call("POST", "/v1/lease", {{"max", count}, {"duration", 3'600}});
    for (const json& leased : reply["jobs"]) {
      EXPECT_EQ(std::exchange(states.at(leased["id"]), "running"), "queued") << leased["id"];
      job_of[leased["lease"]] = leased["id"];
      tokens.push_back(leased["lease"]);
    }
    return tokens;
  }

  void report(const std::string& path, json body, const std::string& state) {
    for (const json& token : body["leases"]) states.at(job_of.at(token)) = state;
    if (!body["leases"].empty()) call("POST", path, body);
  }

  void add_many(const std::string& user, std::size_t count, int priority = 0) {
    add(user, count, {{"priority", priority}, {"retries", 0}});
    for (; count > 0; --count) states.emplace(states.size() + 1, "queued");
  }

  void do_anything() {
    const std::size_t action = pick(20);
    const std::size_t any = 1 + pick(states.size());
    if (action < 3) add_many(std::to_string(pick(4)), 100 + pick(100), pick(4) == 0 ? 1 : 0);
    if (action >= 3 && action < 9) out.push_back(lease_many(pick(4) == 0 ? 1 : 32 + pick(40)));
    if (action >= 9 && action < 15 && !out.empty()) end_a_batch();
    if (action == 15) expect_state_of(any);
    if (action == 16 && is_deferring()) be_refused();
    if (action == 17) restart();
    if (action == 18 && states.at(any) == "queued") {
      call("POST", "/v1/cancel", {{"ids", {any}}});
      states.at(any) = "cancelled";
    }
    if (action == 19) clock += 700ms;
  }

  void end_a_batch() {
    const json leases = std::exchange(out[pick(out.size())], json::array());
    std::erase(out, json::array());
    const std::size_t way = pick(8);
    if (way == 0) return report("/v1/fail", {{"leases", leases}}, "failed");
    if (way == 1) return report("/v1/fail", {{"leases", leases}, {"reason", "why"}}, "failed");
    if (way == 2) return report("/v1/fail", {{"leases", leases}, {"ending", "withdrawn"}}, "queued");
    report("/v1/complete", {{"leases", leases}}, "done");
  }

  void expect_state_of(std::size_t job) {
    EXPECT_EQ(call("GET", "/v1/jobs/" + std::to_string(job))["state"], states.at(job)) << job;
  }

  // Finding that these jobs are of too many kinds causes a fold, which the refusal undoes.
  void be_refused(std::size_t times = 1) {
    json jobs = json::array();
    for (std::int64_t kind = 0; kind <= limits::max_streams_of_a_user; ++kind)
      jobs.push_back({{"payload", ""}, {"need", {{"cpus", kind + 1}}}});
    std::vector<Awaited> replies(times);
    for (Awaited& reply : replies) reply = ask("POST", "/v1/jobs", {{"jobs", jobs}});
    while (!*replies.back()) turn();
    EXPECT_THAT(replies.back()->value().body, testing::HasSubstr("kinds"));
  }

  bool is_deferring() { return rows_in("journal WHERE book = 'shared'") > 0; }
  std::size_t pick(std::size_t count) { return random() % count; }

  std::mt19937 random{7};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time
  std::map<std::size_t, std::string> states;
  std::map<json, std::size_t> job_of;
  std::vector<json> out;
};

TEST_F(Batches, EachJobRunsOnceAndIsShownAsItIsThroughCrashes) {
  add_many("0", 500);
  int steps_deferring = 0;
  for (int step = 0; step < 600 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    do_anything();
    steps_deferring += is_deferring() ? 1 : 0;
  }
  EXPECT_GT(steps_deferring, 200);

  while (!out.empty()) end_a_batch();
  for (json leases; !(leases = lease_many(500)).empty();)
    report("/v1/complete", {{"leases", leases}}, "done");
  pass(5s);
  EXPECT_FALSE(is_deferring());
  EXPECT_EQ(rows_in("waiting"), 0);
  EXPECT_EQ(rows_in("attempt WHERE verdict > 0"), states.size());
  EXPECT_EQ(rows_in("attempt WHERE verdict = 1"),
            std::ranges::count_if(states, [](const auto& job) { return job.second == "done"; }));
  EXPECT_GT(rows_in("attempt WHERE reason = 'why'"), 0);
}

TEST_F(Batches, OfManyUsersWriteFewPagesThoughAJobComesAfterThemAll) {
  for (int user = 0; user < 200; ++user) add(std::to_string(user), 100, {{"batch", "all"}});
  for (std::size_t job = 1; job <= 20'000; ++job) states[job] = "queued";
  add("last", 1, {{"after_batch", {"all"}}});
  pages_written = 0;
  for (int batch = 0; batch < 20; ++batch) report("/v1/complete", {{"leases", lease_many(200)}}, "done");
  pass(5s);
  EXPECT_FALSE(is_deferring());
  EXPECT_LT(pages_written, 2'000)
      << "written at once, each of the 4,000 jobs changes a page by its start alone";
}

TEST_F(Batches, DecideTheJobsThatComeAfterThem) {
  add_many("ann", 300);
  for (const int awaited : {1, 101, 201}) add("bob", 1, {{"after", {awaited}}});
  const std::array batches{lease_many(100), lease_many(100), lease_many(100)};
  report("/v1/complete", {{"leases", batches[0]}}, "done");
  pass(50ms);
  report("/v1/fail", {{"leases", batches[1]}}, "failed");
  pass(50ms);
  report("/v1/fail", {{"leases", batches[2]}, {"ending", "interrupted"}}, "queued");
  pass(50ms);
  states.insert({{301, "queued"}, {302, "failed"}, {303, "held"}});
  for (const std::size_t job : {301U, 302U, 303U}) expect_state_of(job);
}

TEST_F(Batches, AreShownThoughNothingMoreCanBeCommitted) {
  add_many("ann", 200);
  report("/v1/complete", {{"leases", lease_many(100)}}, "done");
  ASSERT_TRUE(is_deferring());
  sqlite3* connection = store::sqlite::handle_of(database);
  const auto refuse = [](void*) { return 1; };
  sqlite3_commit_hook(connection, refuse, nullptr);
  expect_state_of(1);
  restart();
  const std::array together{ask("GET", "/v1/jobs/2"), ask("GET", "/v1/jobs/3")};
  while (!*together[1]) turn();
  for (const Awaited& reply : together)
    EXPECT_THAT(reply->value().body, testing::HasSubstr(R"("state":"done")"));
  EXPECT_TRUE(is_deferring());
  sqlite3_commit_hook(connection, nullptr, nullptr);
  pass(5s);
  EXPECT_EQ(lease_many(200).size(), 100);
}

TEST_F(Batches, AreNotFoldedAgainForEachRefusedRequest) {
  add_many("ann", 200);
  report("/v1/complete", {{"leases", lease_many(100)}}, "done");
  ASSERT_TRUE(is_deferring());
  int folds = 0;
  const auto count_folds = [](unsigned /*event*/, void* count, void* statement, void* /*sql*/) {
    const std::unique_ptr<char, void (*)(void*)> sql{
        sqlite3_expanded_sql(static_cast<sqlite3_stmt*>(statement)), sqlite3_free};
    if (std::string_view{sql.get()}.starts_with("DELETE FROM journal WHERE book = 'shared'"))
      ++*static_cast<int*>(count);
    return 0;
  };
  sqlite3_trace_v2(store::sqlite::handle_of(database), SQLITE_TRACE_STMT, count_folds, &folds);
  be_refused(5);
  sqlite3_trace_v2(store::sqlite::handle_of(database), 0, nullptr, nullptr);
  EXPECT_EQ(folds, 2) << "the first request's is undone, and one outside any request then stays";
}

// A hundred of its jobs are done, though only the journal says so.
class KilledInABatch : public Batches {
 protected:
  KilledInABatch() {
    add_many("ann", 1'000);
    report("/v1/complete", {{"leases", lease_many(100)}, {"results", std::vector<json>(100, "yes")}}, "done");
    EXPECT_TRUE(is_deferring());
  }

  std::int64_t results_in_copy() const {
    return store::sqlite::connect(copy.path() / "queue.db").integer("SELECT count(*) FROM result");
  }

  // Returns how many jobs are done, and how many are yet to run.
  std::pair<int, int> counts_in_copy() const {
    store::Database copied = store::sqlite::connect(copy.path() / "queue.db");
    return {copied.integer("SELECT count(*) FROM attempt WHERE verdict = 1"),
            copied.integer("SELECT count(*) FROM (SELECT job FROM waiting UNION ALL SELECT job FROM held)")};
  }

  std::set<std::string> salvage() const {
    return store::sqlite::salvage_queue(folder.path(), copy.path(), [] {}).damaged;
  }

  // A statement on the service's own connection might fold.
  store::Database beside = store::sqlite::connect(folder.path() / "queue.db");
  Scratch copy;
};

TEST_F(KilledInABatch, IsCopiedWithIt) {
  store::open_scratch_queue(copy.path(), folder.path());
  EXPECT_EQ(counts_in_copy(), std::pair(100, 900));
}

TEST_F(KilledInABatch, IsSalvagedWithItThoughThePagesThatItChangesAreLost) {
  beside.execute("PRAGMA wal_checkpoint(TRUNCATE)");
  const std::int64_t page =
      beside.integer("SELECT pageno FROM dbstat WHERE name = 'waiting' AND pagetype = 'leaf' ORDER BY path");
  std::fstream{folder.path() / "queue.db"}.seekp((page - 1) * 4'096) << std::string(4'096, '\xFF');
  EXPECT_THAT(salvage(), testing::ElementsAre("waiting"));
  EXPECT_EQ(counts_in_copy(), std::pair(100, 900));
  EXPECT_EQ(results_in_copy(), 100);
}

TEST_F(KilledInABatch, IsSalvagedWithoutItIfTheJournalIsGarbled) {
  beside.execute("UPDATE journal SET entries = x'7E7E7E' WHERE book = 'shared'");
  EXPECT_THAT(salvage(), testing::ElementsAre("journal"));
  EXPECT_EQ(counts_in_copy(), std::pair(0, 1'000));
  EXPECT_EQ(results_in_copy(), 0) << "these jobs will run again, and store their results again";
}

TEST(DeferredWrites, AFoldThatFailsIsNeverCommitted) {
  store::Database database = store::sqlite::connect(":memory:");
  store::sqlite::migrate(database, store::sqlite::schema_steps());
  store::Transaction transaction{database};
  store::DeferredWrites writes{transaction, store::Mode::shared};
  transaction.begin();
  for (const int job : {1, 2}) writes.note_end({job::JobId{job}, 1}, job::Verdict::done, {});
  transaction.commit();

  database.execute(
      "CREATE TRIGGER bad AFTER INSERT ON attempt WHEN new.job = 2 BEGIN SELECT RAISE(FAIL, 'bad'); END");
  EXPECT_THROW(writes.fold(), store::DatabaseError);
  EXPECT_THROW(transaction.commit(), store::DatabaseError);
  transaction.roll_back();
  database.execute("DROP TRIGGER bad");
  writes.fold();
  transaction.commit();
  EXPECT_EQ(database.integer("SELECT count(*) FROM attempt"), 2);
}

}  // namespace
}  // namespace fairfeed::test
