// Several servers on one database.
#include <sys/resource.h>

#include <future>

#include "application.h"
#include "store/postgres/leader_lease.h"
#include "support/fleet.h"

namespace fairfeed::test {
namespace {

using Servers = Application;
using UnderLoad = Team;

// Each job counts the others that are running, and notes its own payload.
TEST_F(UnderLoad, NoFaultLosesAJobOrBreaksALimitOrTheShares) {
  ok("mkdir running");
  Fleet fleet{
      *this, R"(demand = { slots = 1 }
node.users = { order = "fair_share", by = "user", burst = 0, shares = { b = 3, c = 100 }, limit = { slots = 7 } })",
      "exec 3>running/$$; set -- running/*; test $# -le 7 || touch exceeded; cat >>ran; rm running/$$"};
  queue_name = fleet.postgres().url();
  ok(R"sh(psql $FAIRFEED_QUEUE -c "SELECT count(fairfeed.submit('', user_name => CASE WHEN i % 4 = 0 THEN 'a' ELSE 'b' END))
                                   FROM generate_series(1, 30000) AS i")sh");
  write("submit.sh", fmt::format(R"sh(n=0; until test -e enough; do n=$((n + 1))
    fairfeed submit --server {} --token-file token --user c --key $n --payload "$n
" >/dev/null && echo $n >>acknowledged; sleep 0.05; done)sh",
                                 fleet.servers()));
  Process& submitter = spawn("sh submit.sh");

  using enum Mishap;
  for (const Mishap mishap :
       {kill_leader, freeze_leader, restart_database, cut_off_leader, crash_database, freeze_leader}) {
    ASSERT_TRUE(fleet.await_work(50)) << ok("tail host*.log");
    if (!fleet.can_suffer(mishap)) continue;
    ASSERT_TRUE(fleet.suffer(mishap)) << static_cast<int>(mishap) << ok("tail host*.log");
  }
  write("enough", "");
  submitter.wait();
  ok("fairfeed wait --user c && fairfeed pause");
  ASSERT_TRUE(eventually([&] { return total()["running"] == 0; }));

  EXPECT_FALSE(has("exceeded"));
  EXPECT_GT(lines_of(read("acknowledged")).size(), 5);
  EXPECT_EQ(ok("sort ran >once; sort acknowledged | comm -23 - once; uniq -d once"), "")
      << "these were lost, or ran twice";
  const Json all = total();
  EXPECT_EQ(
      fleet.postgres().sql("SELECT count(*), count(DISTINCT job) FROM fairfeed.attempt WHERE verdict > 0"),
      fmt::format("{0}|{0}", all["done"].dump()));
  EXPECT_EQ(ok("cat worked? | wc -l"), all["done"].dump());
  EXPECT_EQ(fleet.postgres().sql("SELECT count(*) FROM fairfeed.job"),
            std::to_string(all["done"].get<int>() + all["queued"].get<int>()));
  const auto done_by = [&](const std::string& user) {
    return api("GET", "/v1/status?user=" + user)["users"][0]["done"].get<double>();
  };
  EXPECT_NEAR(done_by("b") / done_by("a"), 3, 0.06);
}

TEST_F(Servers, AnyAnswersAndARunningJobAndItsLogOutlastTheLeader) {
  Process& leader = serve("-j 0 --listen 127.0.0.1:0");
  const std::string first = url;
  serve("-j 1 --listen 127.0.0.1:0");
  ok("fairfeed token create --role user --user ann --account $(id -un) >token");
  const std::string standby = " --token-file token --server " + url;
  ok("fairfeed submit" + standby +
     " --shell -- 'echo before; until test -e go; do sleep 0.05; done; echo after'");
  ASSERT_TRUE(eventually([&] { return ok("fairfeed logs 1" + standby) == "before"; }));
  expect_refused("fairfeed pause" + standby, "only an admin");
  expect_refused("FAIRFEED_TOKEN=ff_0 fairfeed status --server " + url, "unknown");
  EXPECT_THAT(ok("fairfeed status" + standby), testing::EndsWith(std::to_string(leader.pid())));

  leader.send(SIGKILL);
  const std::string both = fmt::format(" --token-file token --server {},{}", first, url);
  ok("touch go && fairfeed wait 1" + both);
  EXPECT_EQ(ok("fairfeed logs 1" + both), "before\nafter");
  EXPECT_EQ(job(1)["attempt"], 1);
  EXPECT_THAT(ok("fairfeed status"), testing::EndsWith(std::to_string(server->pid())));
}

TEST_F(Servers, UsageAndLimitsPassToTheNextLeader) {
  write(
      "two.toml",
      "demand = { slots = 1 }\nnode.u = { order = \"fair_share\", by = \"user\", limit = { slots = 2 } }\n");
  Process& leader = serve("-j 0 --policy two.toml");
  serve();
  ok("fairfeed share bob 9");
  add("ann", 20);
  add("bob", 20);
  EXPECT_EQ(next_users(1), "a");
  const Json held = lease({{"max", 5}});
  leader.send(SIGTERM);
  EXPECT_EQ(leader.wait(), 0);
  EXPECT_EQ(lease(Json::object()).size(), 0);
  for (const Json& one : held) EXPECT_EQ(complete(one)["stale"].size(), 0);
  EXPECT_EQ(next_users(6), "bbbbbb");
}

TEST_F(Servers, AScheduleThatIsDueAsItsLeaderDiesFiresOnce) {
  const Process& first = serve();
  const Process& second = serve();
  ok("fairfeed schedule add yearly --cron @yearly -- true");
  ok("psql -q $FAIRFEED_QUEUE -c 'UPDATE fairfeed.schedule SET next_us = 0'");
  first.send(SIGKILL);
  ASSERT_TRUE(eventually([&] { return total()["queued"] == 1; }));
  ok("fairfeed cancel 1");  // or the next would be skipped for overlapping it
  serve();
  second.send(SIGKILL);
  ok("fairfeed submit -- true");
  EXPECT_EQ(api("GET", "/v1/schedules")["schedules"].at(0)["last_job"], 1);
  EXPECT_EQ(api("GET", "/v1/jobs?batch=yearly")["jobs"].size(), 1);
}

TEST_F(Servers, AJobThatOutlastsItsLeaderIsChargedOnce) {
  write("time.toml", R"(node.users = { order = "fair_share", by = "user", charge = "runtime" })");
  const Process& leader = serve("-j 0 --policy time.toml");
  serve();
  add("ann", 3);
  const Json leased = lease({{"max", 2}, {"duration", 120}});
  ASSERT_EQ(leased.size(), 2);
  const auto usage = [&] { return api("GET", "/internal/tree")["children"].at(0)["usage"].get<double>(); };
  ASSERT_TRUE(eventually([&] { return api("GET", "/v1/status")["total"]["service"] > 3; }));
  leader.send(SIGKILL);
  for (const Json& one : leased) EXPECT_EQ(complete(one)["stale"].size(), 0);
  const double ran = total()["service"];
  EXPECT_NEAR(usage(), ran, ran / 20);
}

TEST_F(Servers, ALeaderThatHasBeenReplacedCanChangeNothing) {
  namespace pg = store::postgres;
  ok("fairfeed submit -- true");
  store::Database first = connect();
  const auto old = pg::LeaderLease::take(postgres.url(), first, pg::read_leader(first), pg::Use::server);
  store::Database second = connect();
  const auto write_as = [](pg::LeaderLease& lease) {
    store::ScopedTransaction transaction{lease.database()};
    lease.database()("DELETE FROM waiting").run();
    transaction.commit();
  };
  auto usurper = pg::LeaderLease::take(postgres.url(), second, pg::read_leader(second), pg::Use::server);
  EXPECT_THROW(write_as(*old), store::DatabaseError);

  // This one is frozen in the middle of a transaction.
  usurper->database().begin_writing();
  usurper->database()("DELETE FROM waiting").run();
  store::Database third = connect();
  const auto last = pg::LeaderLease::take(postgres.url(), third, pg::read_leader(third), pg::Use::server);
  ASSERT_NE(last, nullptr);
  EXPECT_THROW(usurper->database().commit(), store::DatabaseError);
  EXPECT_EQ(postgres.sql("SELECT count(*) FROM fairfeed.waiting"), "1");
  write_as(*last);
  EXPECT_EQ(postgres.sql("SELECT count(*) FROM fairfeed.waiting"), "0");
}

TEST_F(Servers, TwoThousandWaitingWorkersGetOneJobEach) {
  constexpr int workers = 2'000;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  if (files.rlim_max < rlim_t{4} * workers) GTEST_SKIP() << "too few files may be open";
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  serve("-j 0 --listen 127.0.0.1:0");
  const Queue::Address at{.server = url, .token = ok("fairfeed token create --role worker")};

  std::vector<std::future<std::size_t>> taken;
  while (taken.size() < workers) {
    taken.push_back(std::async(std::launch::async, [&, name = std::to_string(taken.size())] {
      return Queue{at}.lease({.worker = name, .max = 5, .wait = std::chrono::seconds{60}}).size();
    }));
  }
  EXPECT_TRUE(eventually([&] { return api("GET", "/v1/status")["workers"]["count"] == workers; }));
  add("ann", workers);
  EXPECT_EQ(std::ranges::count_if(taken, [](std::future<std::size_t>& jobs) { return jobs.get() == 1; }),
            workers);
}

TEST_F(Servers, AKilledLeadersJobFinishesAndASubmitWaitsForTheNext) {
  const Process& leader = serve("-j 1 --listen 127.0.0.1:0");
  const std::string first = url;
  ok("fairfeed token create --role admin > token");
  serve("-j 0 --listen 127.0.0.1:0");
  ok("fairfeed submit --shell -- 'echo >> ran; until test -e go; do sleep 0.05; done'");
  await_lines("ran", 1);
  leader.send(SIGKILL);
  EXPECT_EQ(ok(fmt::format("fairfeed submit --payload p --token-file token --server {},{}", first, url)),
            "2");
  ok("touch go && fairfeed wait --timeout 60s 1");
  EXPECT_EQ(read("ran"), "\n");
}

}  // namespace
}  // namespace fairfeed::test
