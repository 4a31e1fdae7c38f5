// What someone meets on their first day: their environment, their output, and seeing who has the machines.
#include "lab.h"

namespace fairfeed::test {
namespace {

INSTANTIATE_TEST_SUITE_P(, LabOnEitherStore, both_stores);

TEST_P(LabOnEitherStore, AJobRunsAsItWouldInItsSubmittersShell) {
  serve("-j 1", "env WORKERS=kept fairfeed");
  write("tool", "#!/bin/sh\necho \"$COLOUR,$WORKERS,$(umask)\"\n");
  ok("mkdir venv && chmod +x tool && mv tool venv");
  const std::string shell = "umask 027; export COLOUR='r\ned'; PATH=$PWD/venv:$PATH fairfeed submit --wait ";
  EXPECT_EQ(ok(shell + "-- tool"), "r\ned,kept,0027");
  EXPECT_THAT(ok(shell + "--env COLOUR=a=b -- tool"), StartsWith("a=b,"));
  EXPECT_EQ(ok("env -u PYTHONUNBUFFERED fairfeed submit --wait -- printenv PYTHONUNBUFFERED"), "1");
  EXPECT_EQ(sh(shell + "--no-env -- tool").code, 127);
  EXPECT_THAT(ok(shell + "--no-env --env WORKERS=mine -- venv/tool"), StartsWith(",mine,"));
  EXPECT_THAT(ok("PATH=/first $(command -v fairfeed) submit --wait -- printenv PATH"), StartsWith("/first:"));
}

TEST_P(LabOnEitherStore, AnEnvironmentIsStoredOnceWithNoTokenAndGoesWithItsJobs) {
  serve("-j 1 --keep 1s");
  const auto stored = [&](const std::string& text) {
    return ok(fmt::format("fairfeed export | zcat -f | grep -ao -- {} | wc -l", text));
  };
  const std::string token = ok("fairfeed token create --role user --user ann");
  ok(
      fmt::format("SECRET=hunter2 HEADER='Bearer {0}' FAIRFEED_TOKEN={0} fairfeed submit --user ann --at 1h "
                  "--array 1-5000 -- env",
                  token));
  EXPECT_EQ(stored("hunter2"), "1");
  EXPECT_EQ(stored(token), "0");
  EXPECT_THAT(job(1).dump() + api("GET", "/v1/ps").dump(), Not(HasSubstr("hunter2")));
  expect_refused("fairfeed submit --env KEY=" + token + " -- true", "stores no token");
  ok("fairfeed cancel --user ann");
  EXPECT_TRUE(eventually([&] { return stored("hunter2") == "0"; }));
}

TEST_F(Lab, EveryoneSeesWhoHasTheMachinesButNotWhatTheyRun) {
  serve("-j 4 --has gpus=4 --name alpha");
  ok("fairfeed submit --user ann --batch private --need gpus=3 --label estimate=1h" + gated("a"));
  await_run("a");
  ok("fairfeed submit --user bob --need gpus=2 -- echo bobs");
  const std::string bob = ok("fairfeed token create --role user --user bob");
  const Json jobs = api("GET", "/v1/ps", {}, bob)["jobs"];
  ASSERT_EQ(jobs.size(), 2);
  EXPECT_EQ(jobs[0]["user"], "ann");
  EXPECT_EQ(jobs[0]["worker"], "alpha");
  EXPECT_EQ(jobs[0]["devices"]["gpus"], Json({0, 1, 2}));
  EXPECT_THAT(jobs[0].dump(), Not(testing::ContainsRegex("private|sleep")));
  EXPECT_THAT(jobs[1]["command"], HasSubstr("bobs"));
  EXPECT_NEAR(jobs[1]["starts_in"], 3'600, 300);
  EXPECT_THAT(ok("fairfeed ps"), testing::ContainsRegex("ann +running +3 .0,1,2. .* alpha"));
  EXPECT_EQ(api("GET", "/v1/status?user=ann", {}, bob)["users"][0]["devices"]["gpus"], 3);
}

TEST_F(Lab, WaitStreamsTheOutputAndExitsWithTheJobsCode) {
  serve("-j 1");
  start("fairfeed submit --wait" + gated("a"));
  await_lines(".start.out", 1);
  write("a.go", "");
  EXPECT_EQ(finish().out, "before\nafter\n");
  EXPECT_EQ(sh("fairfeed submit --wait --shell -- 'exit 7'").code, 7);
  EXPECT_EQ(sh("fairfeed submit --wait --shell -- 'kill -USR2 $$'").code, 128 + SIGUSR2);
  EXPECT_EQ(sh("fairfeed submit --wait --timeout 0.1 -- sleep 60").code, 124);
  EXPECT_EQ(
      ok("fairfeed submit --wait --retries 1 --shell -- 'echo $FAIRFEED_ATTEMPT; [ $FAIRFEED_ATTEMPT = 2 ]'"),
      "1\n2");
}

TEST_P(LabOnEitherStore, ALogPastItsLimitKeepsItsStartAndItsEnd) {
  serve_by_tcp("-j 1 --log-limit 20K");
  add_box("beta", "-j 1 --has fpga=1");
  for (const char* need : {"cpus=1", "fpga=1"}) {
    const int id = std::stoi(ok(fmt::format("fairfeed submit --need {} -- seq 300000", need)));
    ASSERT_TRUE(becomes(id, "done"));
    const std::string log = log_of(id);
    EXPECT_THAT(log,
                testing::AllOf(StartsWith("1\n2\n"), HasSubstr("[fairfeed"), EndsWith("299999\n300000")));
    EXPECT_LT(log.size(), 21'000);
    EXPECT_EQ(Queue{address()}.log(id), log + "\n");
    EXPECT_EQ(ok(fmt::format("fairfeed logs --tail 2 {}", id)), "299999\n300000");
    EXPECT_EQ(send("GET", fmt::format("/v1/jobs/{}/log?tail=1", id), "", ""), "300000\n");
  }
}

TEST_F(LabWithAccounts, AnOutputFileHasNoLimitAndIsWrittenAsTheJobsAccount) {
  serve("-j 1 --log-limit 1K --backoff 0.01");
  const std::string submit = "umask 027; " + as("daemon") + "./fairfeed submit --wait --output ";
  ok(submit + "open/out-%j -- seq 100000");
  EXPECT_EQ(ok("stat -c '%U %a' open/out-1; wc -l <open/out-1"), "daemon 640\n100000");
  EXPECT_NE(sh(submit + "roots-file -- true").code, 0);
  EXPECT_FALSE(has("roots-file"));
  EXPECT_THAT(log_of(2), HasSubstr("Permission denied"));
  EXPECT_EQ(ok("for n in $(seq 3 20); do " + submit +
               "/proc/self/fd/$n --retries 1 -- touch open/ran & done >/dev/null; wait; ls open"),
            "out-1");
  ok("mkfifo fifo");
  EXPECT_EQ(sh("fairfeed submit --wait --timeout 0.1 --output fifo -- true").code, 124);
  expect_refused("fairfeed submit --array 1-2 --output one -- true", "put %a in the name");
}

TEST_F(Lab, AShellWaitsItsTurnAndHasATerminalOnAnyWorker) {
  serve_by_tcp("-j 2 --has gpus=1");
  add_box("beta", "-j 1 --has fpga=1");
  ok("fairfeed submit --need gpus=1" + gated("a"));
  await_run("a");
  write("typed", "test -t 0 && echo got=$CUDA_VISIBLE_DEVICES$FAIRFEED_DEVICES_FPGA; exit 5\n");
  start("env SHELL=/bin/sh fairfeed shell --need gpus=1 <typed");
  EXPECT_THAT(await_lines(".start.err", 1)[0], HasSubstr("is queued"));
  write("a.go", "");
  for (const Printed& printed : {finish(), sh("SHELL=/bin/sh fairfeed shell --need fpga=1 <typed")}) {
    EXPECT_THAT(printed.out, HasSubstr("got=0\r\n"));
    EXPECT_EQ(printed.code, 5) << printed;
  }
}

TEST_F(Lab, AShellEndsWhenItsUserLeavesAndNobodyElseMayTypeToIt) {
  serve("-j 1");
  Process& shell = start("fairfeed shell" + gated("a"));
  const pid_t process = await_run("a");
  EXPECT_EQ(status_of("POST", "/v1/jobs/1/input", "{}", ok("fairfeed token create --role admin --user boss")),
            403);
  shell.send(SIGHUP);
  EXPECT_TRUE(becomes(1, "cancelled"));
  EXPECT_FALSE(is_running(process));
}

TEST_F(Lab, SurprisesAreToldAtOnce) {
  serve("-j 2 --has gpus=4");
  EXPECT_THAT(read("serve.log"), testing::ContainsRegex("4 GPUs.*-j 4"));
  const auto said = [&](const std::string& flags) {
    return sh("TZ=Asia/Tokyo fairfeed submit " + flags + " -- true").err;
  };
  EXPECT_THAT(said("--gpus 1"), testing::AllOf(HasSubstr("--gpus"), Not(HasSubstr("put --"))));
  EXPECT_THAT(said("--at 2090-01-01T09:00"), HasSubstr("18:00:00 JST (2090-01-01 09:00:00 UTC), in "));
  EXPECT_THAT(said("--at 2020-01-01"), HasSubstr("ago, so the job does not wait"));
  EXPECT_THAT(said("--at 22:00"), testing::ContainsRegex("22:00:00 JST .* 13:00:00 UTC., in "));
  EXPECT_LE(job(3)["at"].get<double>() - job(3)["submitted"].get<double>(), 86'400);
  EXPECT_THAT(said("--need gpus=8"),
              HasSubstr("needs 8 gpus, and the largest machine that is taking jobs has 4"));
  EXPECT_EQ(said("--need gpus=4"), "");
  EXPECT_THAT(said("--need memory=8"), HasSubstr("write 8G"));
  EXPECT_THAT(said("--need gpus=1,memory=8G"), HasSubstr("repeat the flag"));
  expect_refused("fairfeed submit python3 -c pass", "put -- before the command");
  write("rates.csv", "LR,command\n0.1,true\n");
  EXPECT_THAT(sh("LR=9 fairfeed submit --file rates.csv").err, HasSubstr("the column of that name is $lr"));
  write("typo.toml",
        "root = 'a'\nnode.a = { order = 'fair_share', by = 'user', each = 'b' }\nnode.b.budget = { gpu = "
        "'5h', per = '1d' }\n");
  expect_refused("fairfeed policy apply typo.toml", "did you mean \"gpus\"");
  ok("fairfeed pause");
  EXPECT_THAT(said(""), HasSubstr("paused"));
}

TEST_F(Lab, ACppClientHasTheSameOptions) {
  serve("-j 2");
  Queue queue{address()};
  queue.carry_environment();
  const std::vector<Queue::Job> jobs{
      {.command = "echo $SIZE $HOME; exit 1", .folder = path(), .env = {{"SIZE", "9"}}, .output = "out"},
      {.command = "cat out", .folder = path(), .after_any = {-1}}};
  const Queue::Id last = queue.submit(jobs).at(1);
  ASSERT_TRUE(becomes(2, "done"));
  EXPECT_EQ(queue.log(last), ok("echo 9 $HOME") + "\n");
}

}  // namespace
}  // namespace fairfeed::test
