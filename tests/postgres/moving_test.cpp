// `export` and `import`
#include "application.h"

namespace fairfeed::test {
namespace {

class Moving : public Application {
 protected:
  std::string everything(const std::string& name) {
    return ok(fmt::format(
        R"(export FAIRFEED_QUEUE={}; fairfeed jobs --limit 9999 --json; fairfeed token list --json; fairfeed policy show
      fairfeed status --json | jq 'del(.users[].oldest_wait, .users[].service, .total.service)'; fairfeed logs 1 | cksum)",
        name));
  }
};

TEST_F(Moving, AQueueGoesThereAndBackWholeAndCarriesOn) {
  queue_name = path() / "first";
  write("strict.toml", "node.u = { order = \"fair_share\", by = \"user\", burst = 1000 }\n");
  serve("-j 1 --policy strict.toml");
  ok(R"(fairfeed wait $(fairfeed submit --user log --shell -- 'head -c 700000 /dev/urandom'))");
  const std::string secret = ok("fairfeed token create --role worker");
  add("ann", 2'500);
  ok("fairfeed share bob 9 --label team=x");
  add("bob", 20, {{"labels", {{"é", "\"\\"}}}});
  EXPECT_EQ(next_users(1), "a");
  const Json running = lease({{"duration", 600}}).at(0);
  ok("fairfeed pause");
  add("cy", 1, {{"after", {running["id"]}}, {"key", "k"}});
  api("POST", "/v1/jobs", {{"jobs", {{{"payload", std::string{"a\0b", 3}}, {"at", 4e9}}}}});
  ok("fairfeed cancel 2501");
  server->send(SIGTERM);
  server->wait();
  const std::string original = everything("first");

  EXPECT_EQ(ok("fairfeed export backup && stat -c %a backup"), "exported 2,523 jobs\n600");
  ok("gzip backup && fairfeed import backup.gz --queue " + postgres.url());
  EXPECT_EQ(everything(postgres.url()), original);
  ok("fairfeed export --queue " + postgres.url() + " | fairfeed import --queue second");
  EXPECT_EQ(everything("second"), original);

  for (const std::string& name : {postgres.url(), (path() / "second").string()}) {
    queue_name = name;
    serve();
    ok("fairfeed resume");
    EXPECT_EQ(next_users(5), "bbbbb") << "usage is kept";
    EXPECT_EQ(complete(running)["stale"].size(), 0);
    EXPECT_TRUE(becomes(2'522, "queued"));
    EXPECT_EQ(status_of("POST", "/v1/lease", "{}", secret), 200);
    EXPECT_EQ(ok("fairfeed submit -- true; fairfeed token create --role user --json | jq .id"), "2524\n2");
  }
}

TEST_F(Moving, ABackupOfABusyQueueIsOfOneInstant) {
  serve("-j 2");
  write("jobs.csv", table("command,batch", "true,b", 600));
  ok("fairfeed submit --file jobs.csv && fairfeed wait 20 && fairfeed export | fairfeed import --queue copy");
  queue_name = path() / "copy";
  spawn("fairfeed work -j 2");
  serve();
  ok("fairfeed cancel --batch b");
  const Json all = total();
  EXPECT_GE(all["done"], 19);
  EXPECT_EQ(all["done"].get<int>() + all["cancelled"].get<int>() + all["running"].get<int>(), 600);
}

TEST_F(Moving, NeitherWaitsForEverOnAnothersLock) {
  ok("fairfeed resume && fairfeed export whole");
  store::Database other = connect();
  other.execute("BEGIN; SELECT fairfeed.submit('p'); LOCK TABLE fairfeed.log");
  expect_refused("fairfeed import whole", "an application is submitting");
  Process& exporter = spawn("fairfeed export another");
  ASSERT_TRUE(
      eventually([&] { return postgres.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1"; }));
  exporter.send(SIGTERM);
  EXPECT_EQ(exporter.wait(), 128 + SIGTERM);
  EXPECT_EQ(ok("ls tmp; ls -A | grep -e another -e export || true"), "");
}

TEST_F(Moving, AnImportThatIsRefusedChangesNothing) {
  ok("fairfeed submit --queue first -- true && fairfeed export whole --queue first && head -c 9000 whole "
     ">cut && gzip <whole | head -c 300 >cut.gz");
  write("empty", "");
  write("jobs.csv", "user,command\nann,true\n");
  for (const char* file : {"cut", "empty", "jobs.csv"})
    expect_refused(fmt::format("fairfeed import {}", file), "not a whole file");
  expect_refused("fairfeed import cut.gz", "cut.gz: ");
  expect_refused("fairfeed export absent", "no queue here");
  expect_refused("fairfeed export first/queue.db --queue first", "would replace");
  serve();
  expect_refused("fairfeed import whole", "stop it first");
  add("ann", 2);
  server->send(SIGTERM);
  server->wait();
  expect_refused("fairfeed import whole", "of its own");
  EXPECT_EQ(ok("fairfeed status --json | jq .total.queued; ls tmp"), "2");
}

}  // namespace
}  // namespace fairfeed::test
