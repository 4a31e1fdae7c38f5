// Jobs outlive their server and their worker, and never run beside their own retry.
#include "lab.h"

namespace fairfeed::test {
namespace {

TEST_P(LabOnEitherStore, AJobOutlivesTheServerOfItsOwnMachine) {
  serve("-j 2 --has gpus=2");
  for (const int signal : {SIGKILL, SIGUSR1}) {
    const std::string name = std::to_string(signal);
    const int lasting = std::stoi(ok("fairfeed submit --need gpus=1" + gated("a" + name)));
    ok("fairfeed submit --need gpus=1" + gated("b" + name));
    await_run("a" + name);
    const pid_t ending = await_run("b" + name);
    server->send(signal);
    server->wait();
    write("b" + name + ".go", "");
    ASSERT_TRUE(eventually([&] { return !is_running(ending); }));

    serve("-j 2 --has gpus=2");
    EXPECT_TRUE(becomes(lasting + 1, "done"));
    ok("fairfeed submit --need gpus=2 -- true");
    EXPECT_THAT(why(lasting + 2)["state"], "queued");
    write("a" + name + ".go", "");
    EXPECT_TRUE(becomes(lasting + 2, "done"));
    for (const int id : {lasting, lasting + 1}) {
      EXPECT_EQ(log_of(id), "before\nafter");
      EXPECT_EQ(job(id)["attempt"], 1);
      EXPECT_GT(job(id)["attempts"][0]["peak_memory"], 0);
    }
  }
}

TEST_F(Lab, AJobThatWasTakenOverCanStillBeCancelledAndTimesOut) {
  serve("-j 2");
  ok("fairfeed submit" + gated("a") + "; fairfeed submit --timeout 1s" + gated("b"));
  const pid_t process = await_run("a");
  await_run("b");
  kill_server();
  serve("-j 2");
  ok("fairfeed cancel 1");
  EXPECT_TRUE(becomes(1, "cancelled"));
  EXPECT_FALSE(is_running(process));
  EXPECT_TRUE(becomes(2, "failed"));
  EXPECT_EQ(job(2)["attempts"][0]["ending"], "timed_out");
}

// Starting 64 processes takes far longer than this test needs to see the line and ask.
TEST_P(LabOnEitherStore, AServerThatSaysItIsServingHasAllItsWorkers) {
  serve("--name alpha -j 64");
  const Json alpha = worker("alpha");
  ASSERT_FALSE(alpha.is_null());
  EXPECT_EQ(alpha["state"], "idle");
  EXPECT_EQ(alpha["seats"], 64);
}

TEST_F(Lab, AKilledWorkerComesBackAsItselfWithItsJobs) {
  serve_by_tcp("-j 0");
  Process& first = add_box("beta", "-j 2 --has gpus=2");
  ok("fairfeed submit --need gpus=1" + gated("a") + "; fairfeed submit --need gpus=1" + gated("b"));
  await_run("a");
  const pid_t cancelled = await_run("b");
  first.send(SIGKILL);
  first.wait();
  add_box("beta", "-j 2 --has gpus=2");
  ok("fairfeed cancel 2");
  EXPECT_TRUE(becomes(2, "cancelled"));
  EXPECT_FALSE(is_running(cancelled));
  EXPECT_EQ(workers().size(), 1);
  EXPECT_EQ(api("GET", "/v1/status")["workers"]["has"]["gpus"], 2);
  ok("touch a.go b.go; fairfeed retry 2 && fairfeed wait 1 2");
  EXPECT_EQ(log_of(1), "before\nafter");
  EXPECT_EQ(lines_of(read("a.runs")).size(), 1);
}

TEST_F(Lab, AJobThatEndedInTimeHasSucceededHoweverLateItsWorkerIsBack) {
  serve_by_tcp("-j 0");
  Process& box = add_box("beta");
  ok("fairfeed submit --timeout 2s --grace 0" + gated("a"));
  await_run("a");
  box.send(SIGKILL);
  write("a.go", "");
  ASSERT_TRUE(eventually([&] { return worker("beta")["state"] == "silent"; }));
  EXPECT_THAT(why(1)["text"], testing::ContainsRegex("silent for .* back in 14m"));
  EXPECT_THAT(ok("fairfeed ps"), HasSubstr("beta, which is silent"));
  Process& again = add_box("beta");
  EXPECT_TRUE(becomes(1, "done"));
  again.send(SIGKILL);
  EXPECT_TRUE(eventually([&] { return worker("beta")["state"] == "gone"; }));
}

TEST_F(Lab, AnExportWarnsOfJobsThatItsCopyWouldRunAgain) {
  serve("-j 1");
  ok("fairfeed submit" + gated("a"));
  const pid_t process = await_run("a");
  kill_server();
  EXPECT_THAT(sh("fairfeed export copy").err, HasSubstr("left 1 job running"));
  ok("rm -r shared/running");
  EXPECT_TRUE(eventually([&] { return !is_running(process); }));
}

TEST_F(Lab, TheJobOfASilentWorkerHasEndedBeforeItRunsElsewhere) {
  serve_by_tcp("-j 0");
  Process& silent = add_box("beta", "-j 1 --lease 3s");
  ok("fairfeed submit --shell -- 'for old in $(cat a.runs); do kill -0 $old && touch beside; done; echo $$ "
     ">>a.runs; sleep 600'");
  await_run("a");
  add_box("gamma");
  silent.send(SIGKILL);
  await_run("a", 2);
  EXPECT_FALSE(has("beside"));
  EXPECT_EQ(job(1)["attempts"][0]["ending"], "lost");
}

TEST_P(LabOnEitherStore, MachinesAreDrainedResumedAndDeclaredDeadByName) {
  serve_by_tcp("-j 1 --name alpha");
  Process& beta = add_box("beta", "-j 1");
  ok("fairfeed workers drain alpha && fairfeed submit" + gated("a"));
  const pid_t first = await_run("a");
  EXPECT_THAT(why(1)["text"], HasSubstr("on beta"));
  kill_server();
  serve_by_tcp("-j 1 --name alpha");
  EXPECT_TRUE(eventually([&] {
    return worker("alpha")["state"] == "drained" && worker("beta")["state"] == "busy";
  })) << workers();

  ok("fairfeed workers resume alpha");
  beta.send(SIGSTOP);
  EXPECT_EQ(api("POST", "/v1/workers/dead", {{"name", "beta"}})["running"], 1);
  kill_server();
  serve_by_tcp("-j 1 --name alpha");
  await_run("a", 2);
  EXPECT_THAT(why(1)["text"], HasSubstr("on alpha"));
  beta.send(SIGCONT);
  EXPECT_TRUE(eventually([&] { return !is_running(first); }));
  EXPECT_EQ(worker("beta")["state"], "dead");
  ok("fairfeed workers resume beta && fairfeed submit --wait -- true");
  expect_refused("fairfeed workers drain btea", "did you mean \"beta\"");
  EXPECT_EQ(status_of("POST", "/v1/workers/drain", R"({"name": "beta"})",
                      ok("fairfeed token create --role user --user ann")),
            403);
}

// Each job prints its own clock as it starts and as it ends, with numbered lines in between. It cannot see
// the time that its shell takes to start, so it runs long enough for that to be far below 1% on a busy
// machine.
TEST_F(LabWithAccounts, AMonthInMiniature) {
  write("train",
        "echo $EPOCHREALTIME; echo $FAIRFEED_JOB_ID >>runs; id -un; n=0\n"
        "until [ -e go ] && [ $n -ge 40 ]; do echo $((n += 1)); sleep 0.3; done\n"
        "echo $FAIRFEED_JOB_ID >>ends; echo $EPOCHREALTIME\n");
  ok("touch open/runs open/ends && chmod 666 open/runs open/ends train");
  const std::string box = "-j 4 --has gpus=4";
  serve_by_tcp(box + " --name alpha");
  Process* beta = &add_box("beta", box);
  const std::vector<std::pair<std::string, int>> jobs{{"daemon", 4}, {"bin", 1},    {"bin", 1},
                                                      {"sys", 2},    {"daemon", 2}, {"sys", 1}};
  for (const auto& [account, gpus] : jobs)
    ok(fmt::format("cd open && {}../fairfeed submit --need gpus={} -- bash ../train", as(account), gpus));
  await_lines("open/runs", 4);

  const auto replace_beta = [&](int signal) {
    beta->send(signal);
    beta->wait();
    ok("sleep 0.3");
    beta =
        &spawn(fmt::format("./fairfeed work --server {} --token-file worker.token --name beta {}", url, box),
               "beta.log");
  };
  kill_server();
  replace_beta(SIGKILL);
  serve_by_tcp(box + " --name alpha");
  ASSERT_TRUE(eventually([&] { return worker("beta")["state"] == "busy"; }));
  replace_beta(SIGUSR1);
  server->send(SIGUSR1);
  EXPECT_EQ(server->wait(), 0);
  write("open/go", "");
  await_lines("open/ends", 4);
  ok("sleep 1");  // the first jobs have ended with no server, and must not be charged until there is one
  serve_by_tcp(box + " --name alpha");
  ok("fairfeed wait 1 2 3 4 5 6");

  EXPECT_EQ(ok("sort open/runs | xargs"), "1 2 3 4 5 6");
  std::map<std::string, double> gpu_hours;
  for (int id = 0; const auto& [account, gpus] : jobs) {
    const std::vector<std::string> lines = lines_of(log_of(++id));
    ASSERT_GE(lines.size(), 43);
    EXPECT_EQ(lines[1], account);
    for (std::size_t at = 2; at + 1 < lines.size(); ++at) EXPECT_EQ(lines[at], std::to_string(at - 1));
    gpu_hours[account] += gpus * (std::stod(lines.back()) - std::stod(lines[0])) / 3'600;
  }
  const Json rows = api("GET", "/v1/usage")["rows"];
  ASSERT_EQ(rows.size(), 3);
  for (const Json& row : rows) {
    EXPECT_NEAR(row["gpu_hours"].get<double>() / gpu_hours[row["user"]], 1, 0.01) << row;
    EXPECT_EQ(row["jobs"], 2);
  }
}

}  // namespace
}  // namespace fairfeed::test
