// Jobs that an application stores within its own transactions.
#include <random>

#include "application.h"

namespace fairfeed::test {
namespace {

using SqlSubmit = Application;

TEST_F(SqlSubmit, ARollbackLeavesNoJobAndALateCommitIsFound) {
  serve();
  store::Database slow = connect();
  store::Database quick = connect();
  quick.execute("BEGIN; SELECT fairfeed.submit('never'); ROLLBACK");
  slow.execute("BEGIN");
  const int early = submit(slow);
  const int later = submit(quick);
  ASSERT_LT(early, later);
  const Json first = lease({{"max", 9}, {"wait", 30}});
  ASSERT_EQ(first.size(), 1);
  EXPECT_EQ(first[0]["id"], later);
  complete(first[0]);

  slow.execute("COMMIT");
  EXPECT_EQ(lease().at(0)["id"], early);
  EXPECT_EQ(api("GET", "/v1/jobs")["jobs"].size(), 2);
}

TEST_F(SqlSubmit, TransactionsThatEndInAnyOrderLoseAndDoubleNothing) {
  serve();
  std::minstd_rand random{11};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time
  std::vector<std::pair<store::Database, int>> open;
  while (open.size() < 6) open.emplace_back(connect(), 0);
  int committed = 0;
  for (int step = 0; step < 600; ++step) {
    auto& [database, pending] = open[random() % open.size()];
    if (step == 300) {
      server->send(SIGTERM);
      server->wait();
      serve();
    }
    if (pending > 0 && random() % 2 == 0) {
      const bool keeps = random() % 4 > 0;
      database.execute(keeps ? "COMMIT" : "ROLLBACK");
      committed += keeps ? pending : 0;
      pending = 0;
      continue;
    }
    const int count = random() % 50 == 0 ? 700 : 1;
    database.execute(
        fmt::format("{} SAVEPOINT s; SELECT fairfeed.submit('p') FROM generate_series(1, {}); RELEASE s",
                    pending == 0 ? "BEGIN;" : "", count)
            .c_str());
    pending += count;
  }
  EXPECT_TRUE(eventually([&] { return total()["queued"] >= committed; }));
  EXPECT_EQ(total()["queued"], committed);
  EXPECT_EQ(postgres.sql("SELECT count(DISTINCT job) FROM fairfeed.waiting"), std::to_string(committed));
}

TEST_F(SqlSubmit, EveryArgumentIsAsInARequest) {
  serve("-j 1");
  store::Database database = connect();
  submit(
      database,
      R"(args => ARRAY['printf', '<%s>', 'it''s', '$HOME', ''], user_name => 'ann', key => 'k', batch => 'b',
    priority => 3, timeout => '1 min', retries => 2, labels => '{"Team": "x", "size": 7}', need => '{"cpus": 1}', folder => '/')");
  submit(database, "command => 'id -un', after => ARRAY[1], at => now() + '0.2 s', notify => false");
  ok("fairfeed wait 1 2");
  EXPECT_EQ(ok("fairfeed logs 1"), "<it's><$HOME><>");
  EXPECT_EQ(ok("fairfeed logs 2"), ::geteuid() == 0 ? "nobody" : ok("id -un"));
  EXPECT_EQ(ok("fairfeed jobs --json | jq -c '.jobs[0] | [.user, .key, .batch, .priority, .timeout, "
               ".retries, .labels, .need]'"),
            R"(["ann","k","b",3,60,2,{"size":"7","team":"x"},{"cpus":1}])");
  EXPECT_GE(job(2)["started"], job(2)["at"]);
  EXPECT_EQ(submit(database, "'other', user_name => 'ann', key => 'k'"), 1);
}

TEST_F(SqlSubmit, WhatIsWrongIsAnErrorOrFailsAloneWithItsReason) {
  write("sized.toml", "node.x = { order = \"fair_share\", by = \"user\", charge = \"size\" }\n");
  serve("-j 0 --policy sized.toml --max-queued 2");
  store::Database database = connect();
  for (const char* arguments :
       {"", "'p', command => 'c'", "args => '{}'", "'p', retries => -1", "'p', labels => '[]'",
        "'p', labels => '{\"a\": {}}'", "'p', need => '{\"gpus\": -1}'", "'p', after => '{99}'",
        "repeat('x', 120001)", "'p', at => 'infinity'", "'p', timeout => '-5000000 years 1800000000 days'",
        "'p', user_name => repeat('u', 257)"})
    EXPECT_THAT(error_of(database, fmt::format("SELECT fairfeed.submit({})", arguments)),
                HasSubstr("fairfeed.submit: "))
        << arguments;

  for (const char* arguments :
       {R"(labels => '{"size": "big"}')", R"(labels => '{"size": 1, "user": "x"}')", R"(labels => '{"": 1}')",
        R"(labels => '{"size": 1}', need => '{"gpus": 1.5}')", R"(need => '{"": 1}')"}) {
    const int id = submit(database, fmt::format("'p', {}", arguments));
    ASSERT_TRUE(becomes(id, "failed")) << arguments;
    EXPECT_THAT(job(id)["reason"].get<std::string>(), HasSubstr("it was refused: "));
  }
  for (const char* state : {"queued", "queued", "failed"})
    EXPECT_TRUE(becomes(submit(database, R"('p', labels => '{"size": 1}')"), state));
  EXPECT_EQ(Json({total()["queued"], total()["failed"]}), Json({2, 6}));
}

TEST_F(SqlSubmit, AnotherRoleNeedsAGrantAndGetsNothingElse) {
  serve("-j 0 --policy fifo");
  store::Database app = connect("app");
  EXPECT_THAT(error_of(app, "SELECT fairfeed.submit('p')"), HasSubstr("permission denied"));
  connect().execute(
      "GRANT USAGE ON SCHEMA fairfeed TO app; GRANT EXECUTE ON FUNCTION fairfeed.submit TO app");
  add("bob", 1);
  EXPECT_TRUE(becomes(submit(app, "'p', user_name => 'ann'"), "queued"));
  EXPECT_TRUE(becomes(submit(app, "'p', priority => 9"), "failed"));
  EXPECT_THAT(error_of(app, "SELECT fairfeed.submit('p', after => '{1}')"), HasSubstr("no job 1"));
  for (const char* table : {"job", "token", "request", "reply"})
    EXPECT_THAT(error_of(app, fmt::format("TABLE fairfeed.{}", table)), HasSubstr("permission denied"));
  expect_refused("fairfeed status --queue " + postgres.url("app"), "permission denied", 3);
}

TEST_F(SqlSubmit, AnotherRolesJobsPassTheGuardsEvenWhenRetried) {
  write("teams.toml",
        "demand = { cpus = 1 }\nnode.t = { order = \"partitioned\", by = \"team\", limit = { cpus = 4 } }\n");
  serve("-j 0 --policy teams.toml");
  connect().execute(
      "GRANT USAGE ON SCHEMA fairfeed TO app; GRANT EXECUTE ON FUNCTION fairfeed.submit TO app");
  store::Database app = connect("app");
  for (const char* labels : {R"({"cpus": "two"})", R"({"cpus": 0})", R"({"team": "vip"})"}) {
    const int id = submit(app, fmt::format("'p', labels => '{}'", labels));
    ASSERT_TRUE(becomes(id, "failed")) << labels;
    EXPECT_EQ(api("POST", "/v1/retry", {{"ids", {id}}})["changed"], 1);
    EXPECT_TRUE(becomes(id, "failed")) << labels;
  }
  EXPECT_THAT(job(1)["reason"].get<std::string>(), HasSubstr("is not a number"));
  kill_server();
  serve("-j 0 --open-label team");
  ok("fairfeed retry 3");
  EXPECT_EQ(lease().at(0)["id"], 3);

  app.execute(
      "SELECT fairfeed.submit('p', user_name => 'ann', need => jsonb_build_object('memory', i % 1100 + 1)) "
      "FROM generate_series(0, 1199) AS i");
  EXPECT_TRUE(eventually([&] { return total()["queued"] == 1'100; })) << total();
  EXPECT_EQ(total()["failed"], 102);
}

TEST_F(SqlSubmit, AKeyInAnOpenTransactionStallsNoOne) {
  serve();
  store::Database database = connect();
  database.execute("BEGIN; SELECT fairfeed.submit('p', user_name => 'ann', key => 'k')");
  expect_refused("fairfeed submit --user ann --key k --payload p", "another transaction", 3);
  add("bob", 1);
  EXPECT_EQ(next_users(1), "b");
  database.execute("ROLLBACK");
  ok("fairfeed submit --user ann --key k --payload p");
}

TEST_F(SqlSubmit, WithNoServerItsJobsAreSeenAndCanBeCancelled) {
  ok("fairfeed resume");
  store::Database database = connect();
  submit(database);
  submit(database);
  EXPECT_EQ(ok("fairfeed status --json | jq .total.queued"), "2");
  ok("fairfeed cancel 1");
  serve();
  EXPECT_EQ(lease().at(0)["id"], 2);
}

TEST_F(SqlSubmit, AJobThatNoWorkerCouldStartFailsAlone) {
  serve("-j 1");
  store::Database database = connect();
  EXPECT_THAT(
      error_of(database, "SELECT fairfeed.submit(command => 'true', folder => repeat(chr(34), 70000))"),
      HasSubstr("a folder has at most 4096 bytes"));
  const int refused = submit(database, "command => repeat(' ', 115000), folder => repeat(chr(1), 4000)");
  EXPECT_TRUE(becomes(refused, "failed"));
  EXPECT_THAT(job(refused)["reason"], HasSubstr("over the limit of 120000"));

  // An earlier release may have let such a job in.
  ok("fairfeed pause");
  const int stored = submit(database, "command => 'true'");
  ASSERT_TRUE(becomes(stored, "queued"));
  postgres.sql(
      fmt::format("UPDATE fairfeed.job SET details = jsonb_build_object('trusted', true, 'folder', "
                  "repeat(chr(34), 70000)) "
                  "WHERE id = {}",
                  stored));
  server->send(SIGTERM);
  server->wait();
  serve("-j 1");
  ok("fairfeed resume");
  EXPECT_TRUE(becomes(stored, "failed"));
  EXPECT_EQ(job(stored)["attempt"], 1);
  EXPECT_TRUE(becomes(submit(database, "command => 'true'"), "done"));
}

TEST_F(SqlSubmit, ADatabaseThatPublishesAllItsTablesCanHoldAQueue) {
  postgres.sql("CREATE PUBLICATION everything FOR ALL TABLES");
  serve("-j 1");
  ok("fairfeed submit -- true && fairfeed wait 1");
  EXPECT_EQ(connect().integer(R"sql(
    SELECT count(*) FROM pg_class
    WHERE relnamespace = 'fairfeed'::regnamespace AND relkind = 'r' AND relpersistence = 'p' AND relreplident != 'f'
      AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary))sql"),
            0);
}

}  // namespace
}  // namespace fairfeed::test
