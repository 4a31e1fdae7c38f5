// Carrying on after Ctrl-C, kill -9 or a full disk.
#include <csignal>
#include <random>
#include <set>
#include <thread>

#include <nlohmann/json.hpp>

#include "support/user.h"

namespace fairfeed::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Resume : public User {
 protected:
  // Starts three jobs, and returns while the second is in its first attempt.
  Process& start_and_hold(const std::string& flags) {
    write("jobs.csv",
          table("user,command",
                "ann,echo #.$FAIRFEED_ATTEMPT >>log; test #$FAIRFEED_ATTEMPT != 21 || sleep 999", 3));
    Process& run = start("fairfeed run -j 1 jobs.csv " + flags);
    await_lines("log", 2);
    return run;
  }

  std::size_t distinct_runs() {
    const std::vector<std::string> runs = lines_of(read("log"));
    return std::set(runs.begin(), runs.end()).size();
  }

  // Runs `script` where the folder `disk` is a file system of 32 MB. Nothing if this account may not mount.
  std::optional<Printed> with_disk(const std::string& script) {
    write("script", "mount -t tmpfs -o size=32m none disk && touch mounted || exit\n" + script);
    const Printed printed =
        sh("mkdir -p disk; unshare --mount $(test $(id -u) = 0 || echo --map-root-user) sh script");
    return has("mounted") ? std::optional{printed} : std::nullopt;
  }
};

TEST_F(Resume, AfterCtrlCByTheCommandThatItPrints) {
  start_and_hold("--share 'ann=2'").send(SIGINT);
  const Printed stopped = finish();
  ASSERT_THAT(stopped.err, HasSubstr("1 job done, 0 failed, 2 left"));
  EXPECT_EQ(sh(lines_of(stopped.err).back()).code, 0);
  EXPECT_THAT(lines_of(read("log")), ElementsAre("1.1", "2.1", "2.2", "3.1"));
}

TEST_F(Resume, AfterKill9ByTheSameCommand) {
  start_and_hold("--queue q").send(SIGKILL);
  finish();
  for (int again = 0; again < 2; ++again) {
    EXPECT_THAT(sh("fairfeed run -j 1 jobs.csv --queue q").err, HasSubstr("3 jobs done, 0 failed;"));
    EXPECT_THAT(lines_of(read("log")), ElementsAre("1.1", "2.1", "2.2", "3.1"));
  }
  EXPECT_EQ(sh("fairfeed usage --queue q --json | jq '[.rows[].jobs] | add'").out, "3\n");
}

TEST_F(Resume, AfterKillsAtAnyMomentFromTheFirstOn) {
  constexpr int jobs = 1'500;
  constexpr int kills = 100;
  write("jobs.csv", table("user,command", "ann,echo # >>log", jobs));
  std::mt19937 random{static_cast<unsigned>(GTEST_FLAG_GET(random_seed))};
  for (int kill = 0; kill < kills; ++kill) {
    start("fairfeed run -j 2 jobs.csv --queue q");
    std::this_thread::sleep_for(std::chrono::microseconds{random() % 30'000});
  }
  start("fairfeed run -j 2 jobs.csv --queue q --json");
  const Printed last = finish();
  ASSERT_EQ(last.code, 0) << last;
  EXPECT_EQ(nlohmann::json::parse(last.out).at("jobs"), jobs);
  EXPECT_EQ(distinct_runs(), jobs);
}

TEST_F(Resume, AfterTheDiskFillsWhileJobsRun) {
  write("jobs.csv",
        table("user,command",
              "ann,echo # >>log; test #$FAIRFEED_ATTEMPT != 51 || ! head -c 32M /dev/zero >disk/fill", 200));
  const auto printed = with_disk(R"(
    fairfeed run -j 1 jobs.csv --queue disk/q; echo $?
    rm disk/fill
    fairfeed run -j 1 jobs.csv --queue disk/q; echo $?)");
  if (!printed) GTEST_SKIP() << "this account cannot mount a tmpfs";
  EXPECT_EQ(printed->out, "3\n0\n");
  EXPECT_THAT(printed->err, HasSubstr("disk is full"));
  EXPECT_THAT(printed->err, HasSubstr("200 jobs done, 0 failed;"));
  EXPECT_EQ(distinct_runs(), 200);
}

TEST_F(Resume, AfterTheDiskFillsWhileJobsAreStored) {
  write("jobs.csv", table("user,command", "ann,echo # >>log; : " + std::string(20'000, 'x'), 100));
  const auto printed = with_disk(R"(
    head -c 31M /dev/zero >disk/fill
    fairfeed run jobs.csv --queue disk/q; echo $?; ls log
    rm disk/fill
    fairfeed run jobs.csv --queue disk/q; echo $?)");
  if (!printed) GTEST_SKIP() << "this account cannot mount a tmpfs";
  EXPECT_EQ(printed->out, "3\n0\n");
  EXPECT_EQ(lines_of(read("log")).size(), 100);
}

TEST_F(Resume, AQueueInUseIsRefused) {
  start_and_hold("--queue q");
  const Printed second = sh("fairfeed run jobs.csv --queue q");
  EXPECT_EQ(second.code, 2);
  EXPECT_THAT(second.err, HasSubstr("another fairfeed is using this queue"));
  EXPECT_EQ(lines_of(read("log")).size(), 2);
}

TEST_F(Resume, ADryRunShowsWhatIsLeftAndChangesNothing) {
  start_and_hold("--queue q").send(SIGINT);
  finish();
  const std::string before = read("q/queue.db");
  EXPECT_EQ(sh("fairfeed run jobs.csv --queue q --dry-run | cut -f2").out, "2\n3\n");
  EXPECT_TRUE(read("q/queue.db") == before);
}

TEST_F(Resume, ABadFileLeavesTheQueueAsItWas) {
  write("jobs.csv", "user,command\nann,true\n");
  write("more.csv", "user,command\nbob,touch ran\nbob,\n");
  ASSERT_EQ(sh("fairfeed run jobs.csv --queue q").code, 0);
  EXPECT_EQ(sh("fairfeed run more.csv --queue q").code, 2);
  EXPECT_THAT(sh("fairfeed run --queue q").err, HasSubstr("1 job done"));
  EXPECT_FALSE(has("ran"));
}

}  // namespace
}  // namespace fairfeed::test
