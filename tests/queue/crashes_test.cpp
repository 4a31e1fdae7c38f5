// Real processes killed at any moment, a full disk, and many writers.
#include <random>
#include <thread>

#include "support/team.h"

namespace fairfeed::test {
namespace {

using Crashes = Team;
using Restarts = OnEitherStore;
INSTANTIATE_TEST_SUITE_P(Contract, Restarts, both_stores);
using namespace std::chrono_literals;

// Each job holds a lock on its own file while it runs, and leaves a mark if it finds that taken.
TEST_F(Crashes, KillsLoseNoJobAndNoneRunsBesideItsRetry) {
  serve("-j 2 --listen 127.0.0.1:0");
  const std::string again = "-j 2 --listen " + url.substr(url.rfind('/') + 1);
  ok("fairfeed token create --role worker > token");
  const std::string remote = "fairfeed work -j 2 --lease 2s --token-file token --server " + url;
  Process* worker = &spawn(remote);
  spawn("fairfeed work -j 1");
  write("submit.sh", R"(for n in $(seq 120); do
    until fairfeed submit --key $n --batch b --shell -- "flock -n lock$n sleep 0.1 || touch beside; echo $n >> ran"; do :; done
  done > ids 2>/dev/null)");
  Process& submitter = spawn("sh submit.sh");

  std::minstd_rand random{7};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time
  for (int kill = 0; kill < 12; ++kill) {
    std::this_thread::sleep_for(random() % 300 * 1ms);
    if (kill % 4 == 3) {
      worker->send(SIGKILL);
      worker = &spawn(remote);
    } else {
      kill_server();
      serve(again);
    }
  }
  EXPECT_EQ(submitter.wait(), 0);
  EXPECT_EQ(ok("fairfeed wait --batch b"), "120 done, 0 failed, 0 cancelled");
  EXPECT_EQ(ok("sort -u ids | wc -l; sort -u ran | wc -l"), "120\n120");
  EXPECT_FALSE(has("beside"));
}

TEST_F(Crashes, TheTimeThatTheServersOwnJobHasRunIsNotForgiven) {
  write("time.toml", R"(node.users = { order = "fair_share", by = "user", charge = "runtime" })");
  serve("-j 1 --policy time.toml");
  ok("fairfeed submit --shell -- 'sleep 2; echo >> ran; exec sleep 999'");
  await_lines("ran", 1);
  kill_server();
  serve();
  ok("fairfeed cancel 1 && fairfeed submit -- true");
  ASSERT_TRUE(becomes(1, "cancelled"));
  const double usage = api("GET", "/internal/tree")["children"].at(0)["usage"];
  EXPECT_GT(usage, 1);
}

TEST_P(Restarts, ARemoteJobOutlastsARestartButNotItsLease) {
  serve("-j 0 --listen 127.0.0.1:0");
  const std::string again = "-j 0 --listen " + url.substr(url.rfind('/') + 1);
  ok("fairfeed token create --role worker > token");
  spawn("fairfeed work -j 1 --lease 12s --token-file token --server " + url);
  ok("fairfeed submit --shell -- 'echo $$ >> pids; until test -e go; do sleep 0.05; done' && fairfeed submit "
     "--shell -- 'echo $$ >> pids; exec sleep 500'");
  await_lines("pids", 1);
  kill_server();
  serve(again);
  ok("touch go && fairfeed wait 1");
  EXPECT_EQ(job(1)["attempt"], 1);

  const pid_t second = std::stoi(await_lines("pids", 2)[1]);
  kill_server();
  EXPECT_TRUE(eventually([&] { return !is_running(second); }));
}

TEST_P(Restarts, ThirtyTwoSubmittersWaitTheirTurnWithOrWithoutAServer) {
  write("all.sh",
        "for s in $(seq 32); do for n in 1 2 3 4; do fairfeed submit --user u$s --payload p || echo failed; "
        "done & done; wait");
  const Printed alone = sh("sh all.sh | sort -un | wc -l");
  EXPECT_EQ(alone.out, "128\n");
  EXPECT_THAT(alone.err, Not(HasSubstr("locked")));

  Process& more = spawn("sh all.sh", "second");
  serve();  // it starts among them
  more.wait();
  EXPECT_THAT(read("second"), Not(HasSubstr("failed")));
  EXPECT_EQ(total()["queued"], 256);
}

TEST_F(Crashes, AFullDiskRefusesWritesAndTheServerCarriesOn) {
  if (sh("unshare -rm sh -c 'mount -t tmpfs none tmp'").code != 0)
    GTEST_SKIP() << "a small disk cannot be mounted here";
  write("full.sh", R"(mkdir disk && mount -t tmpfs -o size=3m none disk && export FAIRFEED_QUEUE=disk/q
    fairfeed serve -j 1 2>serve.log & trap "kill $!" EXIT
    until grep -q serving serve.log; do sleep 0.05; done
    fairfeed submit --batch b --shell -- 'echo >> ran; until test -e go; do sleep 0.05; done'
    until test -e ran; do sleep 0.05; done
    cat /dev/zero > disk/filler 2>/dev/null
    while fairfeed submit --batch b -- true >> ids; do :; done
    touch go; sleep 0.5
    fairfeed status > status
    rm disk/filler
    until fairfeed submit --batch b -- true >> ids; do sleep 0.1; done
    fairfeed wait --batch b)");
  const Printed printed = sh("unshare -rm sh full.sh");
  EXPECT_THAT(printed.err, HasSubstr("nothing was stored"));
  EXPECT_EQ(printed.out,
            fmt::format("1\n{} done, 0 failed, 0 cancelled\n", 1 + lines_of(read("ids")).size()));
  EXPECT_THAT(read("status"), HasSubstr("cannot be written"));
  EXPECT_EQ(read("ran"), "\n") << "its result was kept until it could be stored";
}

}  // namespace
}  // namespace fairfeed::test
