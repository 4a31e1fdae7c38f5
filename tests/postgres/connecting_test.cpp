// How a queue reaches its database, and what it asks of it.
#include "application.h"
#include "os/descriptor.h"
#include "store/postgres/connection.h"
#include "store/postgres/schema.h"

namespace fairfeed::test {
namespace {

using Connecting = Application;

// A server sleeps until the descriptor is readable, so the rest of a reply must never lie hidden in OpenSSL.
bool is_announced_to_its_end(const std::string& url, std::int64_t size) {
  store::postgres::Connection connection{url};
  connection.send({{fmt::format("SELECT repeat('x', {}) FROM generate_series(1, 3)", size)}});
  while (connection.awaits_more()) {
    std::array events{pollfd{connection.fd(), POLLIN, 0}};
    os::wait_for(events, os::Clock::now() + std::chrono::seconds{20});
    if (events[0].revents == 0) return false;
  }
  return connection.receive().at(0).count() == 3;
}

// Rows of many sizes, so that one ends in a part of a record for which libpq's buffer has no room. That needs
// records of over 8 kB, which this pooler sends and PostgreSQL 15 does not.
TEST_F(Connecting, AnswersOverTlsArriveWhole) {
  ok("umask 77; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert "
     "-subj /CN=x");
  const std::string data = postgres.sql("SHOW data_directory");
  ok(fmt::format("cp key {0}/server.key; cp cert {0}/server.crt; chown --reference {0} {0}/server.*", data));
  postgres.sql("ALTER SYSTEM SET ssl = on");
  postgres.stop(SIGINT);
  postgres.start();
  const std::string pooled = postgres.pooled_url(
      "session", fmt::format("pkt_buf = 65536\nclient_tls_sslmode = require\n"
                             "client_tls_key_file = {0}/server.key\nclient_tls_cert_file = {0}/server.crt\n",
                             data));
  for (std::int64_t size = 1'000; size < 70'000; size += 1'777) {
    store::Database database = store::postgres::connect(postgres.url() + "?sslmode=require");
    std::int64_t bytes = 0;
    database("SELECT repeat('x', CAST($1 AS integer)) FROM generate_series(1, 3)")
        .with(size)
        .each([&](const store::Statement& row) { bytes += std::ssize(row.text(0)); });
    EXPECT_EQ(bytes, 3 * size);
    ASSERT_TRUE(is_announced_to_its_end(pooled + "?sslmode=require", size)) << size;
  }
}

TEST_F(Connecting, LibpqsSettingsAreHonoured) {
  const std::string bare = fmt::format("postgresql://team@127.0.0.1:{}/jobs", postgres.port());
  ok(
      fmt::format("PGHOST=127.0.0.1 PGPORT={} PGUSER=team PGDATABASE=jobs PGPASSWORD={} fairfeed submit "
                  "--queue postgres:// -- true",
                  postgres.port(), Postgres::password));
  expect_refused("HOME=$PWD fairfeed status --queue " + bare, "no password", 3);
  ok(fmt::format("umask 77; echo '*:*:*:team:{}' >.pgpass; HOME=$PWD fairfeed status --queue {}",
                 Postgres::password, bare));
  expect_refused("fairfeed status --queue \"$FAIRFEED_QUEUE?sslmode=require\"", "SSL", 3);
  expect_refused("PGSSLMODE=require fairfeed serve", "SSL", 3);
}

TEST_F(Connecting, NoPasswordIsEverPrinted) {
  const std::string host = fmt::format("127.0.0.1:{}", postgres.port());
  write("jobs.csv", "user,command\nann,exit 0\n");
  for (const std::string& name :
       {postgres.url("team", "absent"), postgres.url("nobody"), "postgresql://team:s3cr@t@" + host + "/jobs",
        "postgresql://team:s3cr/t@" + host + "/jobs", "postgresql://team:s3cr%zz@" + host + "/jobs",
        "postgresql://team@" + host + "/jobs?password=s3cr&x=y",
        "postgresql://team@" + host + "/jobs?password=s3cr&sslmode=allow",
        "postgresql+psycopg://team:s3cr@" + host + "/jobs", std::string{"host=127.0.0.1 password=s3cr"},
        "postgresql:/team:s3cr@" + host + "/jobs", postgres.url() + "&password=s3cr"}) {
    for (const char* command :
         {"status --queue", "submit --payload p --queue", "serve --queue", "run jobs.csv --queue",
          "export --queue", "simulate --from-queue", "status --server", "status", "run", "import"}) {
      const Printed printed = sh(fmt::format("fairfeed {} '{}'", command, name));
      EXPECT_NE(printed.code, 0) << command << ' ' << name;
      EXPECT_THAT(printed.out + printed.err, Not(HasSubstr("s3cr"))) << command;
    }
  }
  EXPECT_THAT(ok("fairfeed run jobs.csv --json --queue $FAIRFEED_QUEUE"),
              testing::AllOf(HasSubstr("team@"), Not(HasSubstr("s3cr"))));
  serve("-j 1 --json --queue " + postgres.url(), "env -u FAIRFEED_QUEUE fairfeed");
  EXPECT_THAT(ok("fairfeed logs -f $(fairfeed submit -- env)"),
              testing::AllOf(HasSubstr("PATH="), Not(HasSubstr("s3cr"))));
  postgres.stop(SIGINT);
  ASSERT_TRUE(eventually([&] { return read("serve.log").find("lost the database") != std::string::npos; }));
  EXPECT_THAT(read("serve.log") + ok("ls -R"), Not(HasSubstr("s3cr")));
}

TEST_F(Connecting, ItMakesOneSchemaOnceAndNothingElse) {
  expect_refused("fairfeed status", "no queue here yet");
  const std::string outside = R"(
    SELECT (SELECT count(*) FROM pg_extension), count(*) FROM (SELECT relnamespace AS n FROM pg_class UNION ALL SELECT pronamespace FROM pg_proc) AS things
    WHERE n::regnamespace::text NOT IN ('fairfeed', 'pg_toast'))";
  const std::string before = postgres.sql(outside);
  EXPECT_EQ(ok("(for n in $(seq 12); do fairfeed submit -- true & done; wait) | sort -n | xargs"),
            "1 2 3 4 5 6 7 8 9 10 11 12");
  EXPECT_EQ(postgres.sql(outside), before);

  expect_refused("fairfeed submit --queue " + postgres.url("app", "postgres") + " -- true",
                 "CREATE SCHEMA fairfeed AUTHORIZATION");
  postgres.sql(
      "\\connect postgres\nCREATE SCHEMA fairfeed AUTHORIZATION app; CREATE TABLE fairfeed.theirs ()");
  expect_refused("fairfeed submit --queue " + postgres.url("app", "postgres") + " -- true", "not a queue's");
  postgres.sql("\\connect postgres\nDROP TABLE fairfeed.theirs");
  ok("fairfeed submit --queue " + postgres.url("app", "postgres") + " -- true");
}

TEST_F(Connecting, WhatTheDatabaseCouldNotHoldIsRefused) {
  postgres.sql("CREATE DATABASE bytes OWNER team ENCODING SQL_ASCII TEMPLATE template0");
  expect_refused("fairfeed submit --payload p --queue " + postgres.url("team", "bytes"), "UTF8");
  write("jobs.csv", "user,command\n" + std::string(2'001, 'u') + ",true\n");
  expect_refused("fairfeed run jobs.csv --queue $FAIRFEED_QUEUE", "jobs.csv:2: in PostgreSQL");
  ok("{ echo id,user,batch,command; for column in 1 2 3; do openssl rand -hex 1000 | tr '\\n' ,; done; echo "
     "true; } "
     ">jobs.csv && fairfeed run jobs.csv --queue $FAIRFEED_QUEUE");
}

TEST_F(Connecting, ALogIsFollowedThroughARestartOfTheDatabase) {
  serve("-j 1");
  ok("fairfeed submit --shell -- 'echo before; until test -e go; do sleep 0.05; done; echo after'");
  Process& follower = spawn("sh -c 'exec fairfeed logs -f 1 2>complaints'", "followed");
  await_lines("followed", 1);
  postgres.stop(SIGINT);
  await_lines("complaints", 1);
  write("go", "");
  postgres.start();
  EXPECT_EQ(follower.wait(), 0);
  EXPECT_EQ(read("followed"), "before\nafter\n");
}

TEST_F(Connecting, AMigrationIsWholeOrNothingAndANewerQueueIsRefused) {
  ok("fairfeed submit -- true");
  store::Database database = connect();
  std::vector<const char*> steps{store::postgres::schema_steps().begin(),
                                 store::postgres::schema_steps().end()};
  steps.insert(steps.end(), {"CREATE TABLE added (x integer)", "nonsense"});
  EXPECT_THROW(store::postgres::migrate(database, steps), store::DatabaseError);
  ok("fairfeed status");
  steps.pop_back();
  store::postgres::migrate(database, steps);
  EXPECT_EQ(submit(database), 2);
  for (const char* command : {"status", "serve", "export >file"})
    expect_refused(fmt::format("fairfeed {}", command), "newer fairfeed");
}

TEST_F(Connecting, RunGivesTheSameOrderAndResumesAfterAKill) {
  write("jobs.csv",
        table("user,command", "ann,echo a# >>ran", 40) + "bob,echo b >>ran\ncy,test -e go || sleep 500\n");
  const std::string run = "fairfeed run jobs.csv -j 2 --share bob=2 ";
  EXPECT_EQ(ok(run + "--dry-run --queue $FAIRFEED_QUEUE"), ok(run + "--dry-run"));
  Process& first = spawn(run + "--queue $FAIRFEED_QUEUE");
  await_lines("ran", 41);
  expect_refused("fairfeed serve", "`fairfeed run` is using this queue");
  expect_refused(run + "--queue $FAIRFEED_QUEUE", "another fairfeed is using");
  first.send(SIGKILL);
  EXPECT_THAT(sh("touch go; " + run + "--queue $FAIRFEED_QUEUE").err, HasSubstr("42 jobs done"));
  EXPECT_EQ(lines_of(read("ran")).size(), 41);
}

TEST_F(Connecting, JobsStartThoughTheListeningConnectionDropsOrNothingNotifies) {
  serve();
  store::Database database = connect();
  submit(database, "'p', notify => false");
  EXPECT_EQ(lease().at(0)["id"], 1);
  EXPECT_EQ(postgres.sql(fmt::format("SELECT count(pg_terminate_backend(pid)) > 0 FROM pg_stat_activity "
                                     "WHERE usename = 'team' AND pid != {}",
                                     database.integer("SELECT pg_backend_pid()"))),
            "t");
  submit(database);
  ASSERT_TRUE(eventually([&] { return status_of("GET", "/v1/ping", "") == 200; }));
  EXPECT_EQ(lease().at(0)["id"], 2);
}

// The rows that a turn reads past are what a long transaction would slow it by.
TEST_F(Connecting, DeadRowsThatALongTransactionKeepsAreNotReadAgain) {
  serve();
  store::Database other = connect();
  other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()");
  store::Database database = connect();
  Queue queue{address()};
  for (int round = 0; round < 300; ++round) {
    database.execute("SELECT fairfeed.submit('p') FROM generate_series(1, 10)");
    for (std::size_t left = 10; left > 0;) {
      const std::vector<Queue::Lease> leases = queue.lease({.max = 10});
      left -= leases.size() - queue.complete(leases).size();
    }
  }
  server->send(SIGTERM);
  server->wait();
  const std::string counted =
      "SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname IN ('attempt', 'waiting', 'claim', "
      "'arrival', 'request', 'reply', 'journal')";
  ASSERT_TRUE(eventually([&] {
    return postgres.sql("SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 'attempt'") == "3000";
  }));
  EXPECT_LT(std::stoi(postgres.sql(counted)), 3'000 * 15)
      << postgres.sql("SELECT indexrelname, idx_tup_read FROM pg_stat_user_indexes");
}

class BehindPgBouncer : public Application, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Modes, BehindPgBouncer, testing::Values("session", "transaction"));

TEST_P(BehindPgBouncer, EverythingWorksAndTheSessionIsLeftAsItWas) {
  queue_name = postgres.pooled_url(GetParam());
  write("jobs.csv", table("command,batch", "echo #,b", 30));
  ok("fairfeed submit --file jobs.csv");
  Process& leader = serve("-j 0");
  serve("-j 2");
  ok(R"sh(psql $FAIRFEED_QUEUE -c "SELECT fairfeed.submit(command => 'echo sql', batch => 'b')")sh");
  EXPECT_EQ(ok("fairfeed wait --batch b"), "31 done, 0 failed, 0 cancelled");
  leader.send(SIGKILL);
  ASSERT_TRUE(eventually([&] { return read("serve.log").find("leading") != std::string::npos; }));
  ok("fairfeed wait $(fairfeed submit -- true)");
  EXPECT_EQ(ok("fairfeed export | fairfeed import --queue copy >/dev/null && fairfeed logs 31 --queue copy"),
            "sql");
  EXPECT_EQ(ok("for n in 1 2 3 4 5; do psql -At $FAIRFEED_QUEUE -c 'SHOW enable_seqscan'; done | sort -u"),
            "on");
}

TEST_F(Connecting, StatementPoolingIsRefused) {
  expect_refused("fairfeed submit --payload p --queue " + postgres.pooled_url("statement"),
                 "statement pooling", 3);
}

TEST(Sql, AppearsOnlyInTheStores) {
  const std::regex sql{
      R"(\b(SELECT |INSERT INTO|DELETE FROM|UPDATE \w+ SET|CREATE TABLE|PRAGMA )|<(sqlite3|libpq-fe)\.h>)"};
  std::set<std::string> parts;
  const std::filesystem::path source = FAIRFEED_SOURCE "/src";
  for (const auto& file : std::filesystem::recursive_directory_iterator{source}) {
    if (file.is_regular_file() && std::regex_search(contents_of(file), sql))
      parts.insert(*file.path().lexically_relative(source).begin());
  }
  parts.erase("boinc");  // which reads a project's own database
  EXPECT_THAT(parts, ElementsAre("store"));
}

}  // namespace
}  // namespace fairfeed::test
