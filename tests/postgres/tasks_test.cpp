// An application that submits both through SQL and with a token.
#include "application.h"
#include "store/postgres/schema.h"

namespace fairfeed::test {
namespace {

using SqlTasks = Application;

constexpr const char* grants =
    "GRANT USAGE ON SCHEMA fairfeed TO app; GRANT EXECUTE ON FUNCTION fairfeed.submit TO app";

TEST_F(SqlTasks, ATokenAndARoleAreOneApplication) {
  serve();
  postgres.sql(grants);
  store::Database app = connect("app");
  const int before = submit(app, "'p', user_name => 'ann', key => 'before'");
  const std::string token =
      ok("fairfeed token create --role user --any-user --user shop --db-role app 2>/dev/null");
  const std::string other = ok("fairfeed token create --role user --any-user 2>/dev/null");
  EXPECT_THAT(ok("fairfeed token list"), HasSubstr("shop (any) (role app)"));
  const auto by_token = [&](Json fields) {
    fields["payload"] = "p";
    return api("POST", "/v1/jobs", {{"jobs", {fields}}}, token)["ids"][0].get<int>();
  };

  const int first = submit(app, "'p', user_name => 'ann', key => 'a'");
  EXPECT_EQ(api("GET", fmt::format("/v1/jobs/{}", first), {}, token)["user"], "ann");
  EXPECT_EQ(status_of("GET", fmt::format("/v1/jobs/{}", first), "", other), 404);
  EXPECT_EQ(by_token({{"user", "ann"}, {"key", "a"}}), first);
  const int second = by_token({{"key", "b"}, {"unique_key", "u"}});
  EXPECT_EQ(submit(app, "'p', key => 'b'"), second);
  EXPECT_EQ(submit(app, "'p', unique_key => 'u'"), second);
  EXPECT_GT(submit(app, fmt::format("'p', after => ARRAY[{}, {}]", before, second)), 0);
  EXPECT_EQ(submit(app, "'p', user_name => 'ann', key => 'before'"), before);
  expect_refused("fairfeed token create --role user --db-role app", "--any-user");
}

TEST_F(SqlTasks, OfTwoTransactionsWithOneUniqueKeyOneJobRunsAndNeitherWaits) {
  serve();
  store::Database first = connect();
  store::Database second = connect();
  for (store::Database* each : {&first, &second}) each->execute("BEGIN");
  const int loser = submit(first, "'p', unique_key => 'k'");
  const int winner = submit(second, "'p', unique_key => 'k'");
  EXPECT_EQ(submit(second, "'p', unique_key => 'k'"), winner);
  second.execute("COMMIT");
  EXPECT_TRUE(becomes(winner, "queued"));
  first.execute("COMMIT");
  EXPECT_TRUE(becomes(loser, "cancelled"));
}

TEST_F(SqlTasks, ADebouncedJobThatCommitsLateRunsIfTheNewerOneHasStarted) {
  serve();
  std::array<store::Database, 3> apps{connect(), connect(), connect()};
  std::vector<int> ids;
  for (store::Database& app : apps) {
    app.execute("BEGIN");
    ids.push_back(submit(app, "'p', unique_key => 'k', debounce => '10ms'"));
  }
  apps[2].execute("COMMIT");
  EXPECT_TRUE(becomes(ids[2], "queued"));
  apps[0].execute("COMMIT");
  EXPECT_TRUE(becomes(ids[0], "cancelled"));
  const Json running = lease({{"wait", 30}}).at(0);
  apps[1].execute("COMMIT");
  EXPECT_TRUE(lease({{"wait", 0.3}}).empty());
  complete(running);
  EXPECT_EQ(lease({{"wait", 30}}).at(0)["id"], ids[1]);
}

// The server reads a small transaction's jobs in turns with a large one's.
TEST_F(SqlTasks, ASequenceKeepsTheOrderOfTransactionsOfAnySize) {
  ok("fairfeed resume");
  store::Database app = connect();
  app.execute(
      "SELECT fairfeed.submit('other', at => '2100-01-01') FROM generate_series(1, 2000); SELECT "
      "fairfeed.submit('first', sequence => 's')");
  submit(app, "'second', sequence => 's'");
  serve();
  for (const char* payload : {"first", "second"}) {
    const Json leased = lease({{"wait", 30}, {"max", 2}});
    ASSERT_EQ(leased.size(), 1);
    EXPECT_EQ(leased[0]["payload"], payload);
    complete(leased[0]);
  }
}

TEST_F(SqlTasks, AnArrayOfSeveralDimensionsIsTakenAsAList) {
  serve();
  store::Database app = connect();
  const int first = submit(app, "'p', batch => 'b'");
  const std::string arrays = "after_batch => '{{b}}', after_any_batch => '{{b},{b}}'";
  const int second =
      submit(app, fmt::format("'p', {0}, after => ARRAY[[{1}]], after_any => ARRAY[[{1}]]", arrays, first));
  EXPECT_TRUE(becomes(second, "held"));
  complete(lease({{"wait", 30}}).at(0));
  EXPECT_TRUE(becomes(second, "queued"));
}

TEST_F(SqlTasks, MistakesInTheNewerArgumentsAreNamed) {
  ok("fairfeed resume");
  store::Database app = connect();
  for (const auto& [arguments, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"'p', debounce => '1s'", "needs a unique_key"},
           {"'p', jitter => 'NaN'", "jitter"},
           {"'p', backoff => '-1s'", "backoff"},
           {"command => 'true', handler => 'h'", "handler"},
           {"'p', after_batch => '{none}'", "no job in the batch 'none'"},
           {"'p', after_any => '{99}'", "no job 99"},
           {"'p', max_running => 1", "needs a batch"},
           {"'p', grace => '2h'", "grace"},
           {R"(command => 'true', env => '{"A": null}')", "env"},
           {"'p', sequence => repeat('x', 600)", "sequence"}})
    EXPECT_THAT(error_of(app, fmt::format("SELECT fairfeed.submit({})", arguments)), HasSubstr(cause));
}

TEST_F(SqlTasks, AnUpgradeUnderALeaderKeepsTheGrantsOnSubmitAndWhatDependsOnIt) {
  serve("-j 0 --listen 127.0.0.1:0");
  const std::string token = ok("fairfeed token create --role worker 2>/dev/null");
  postgres.sql(grants);
  store::Database owner = connect();
  owner.execute("CREATE VIEW fairfeed.pinged AS SELECT fairfeed.submit('p')");
  std::vector<const char*> steps{store::postgres::schema_steps().begin(),
                                 store::postgres::schema_steps().end()};
  steps.push_back("SELECT 1");
  store::postgres::migrate(owner, steps);
  store::Database app = connect("app");
  const int id = submit(app);
  EXPECT_EQ(Queue({.server = url, .token = token}).lease({}).at(0).id, id);
  EXPECT_GT(owner.integer("SELECT * FROM fairfeed.pinged"), 0);
  EXPECT_EQ(
      owner.integer(
          "SELECT has_function_privilege('public', oid, 'EXECUTE') FROM pg_proc WHERE proname = 'submit'"),
      0);
}

}  // namespace
}  // namespace fairfeed::test
