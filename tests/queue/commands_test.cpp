// The commands, with real workers.
#include "store/sqlite/driver.h"
#include "support/team.h"

namespace fairfeed::test {
namespace {

// Each is run on both stores, with a worker that is given the queue and with one that is given its server.
class Working : public Team, public testing::WithParamInterface<std::tuple<Store, bool>> {
 protected:
  Process& work(const std::string& flags, const std::string& serving = "") {
    const auto [store, over_http] = GetParam();
    if (store == Store::postgres) use_postgres();
    serve("-j 0 --listen 127.0.0.1:0 " + serving);
    ok("fairfeed token create --role worker > token");
    return spawn("fairfeed work " + flags + (over_http ? " --token-file token --server " + url : ""));
  }
};
INSTANTIATE_TEST_SUITE_P(Contract, Working, testing::Combine(both_stores, testing::Bool()));

TEST_P(Working, ArgumentsAndTheFolderArriveIntact) {
  work("-j 1");
  ok(R"sh(d=$(printf 'a b\351') && mkdir "$d" && cd "$d" && fairfeed submit -- sh -c 'printf "<%s>" "${PWD##*/}" "$@"' x '' "it's" '$HOME *' '[1,2]' 'a\nb
' -- "$(printf '\377é')")sh");
  ok("fairfeed wait 1");
  EXPECT_EQ(ok("fairfeed logs 1"), "<a b\351><><it's><$HOME *><[1,2]><a\\nb\n><--><\377é>");
  EXPECT_EQ(sh("fairfeed wait $(fairfeed submit --chdir gone -- true)").code, 1);
  EXPECT_THAT(ok("fairfeed logs 2"), HasSubstr("cannot enter the folder"));
}

TEST_P(Working, DevicesAreHandedOutByIndex) {
  work("-j 4 --has gpus=2");
  write(
      "jobs.csv",
      table(
          "command,gpus",
          R"(mkdir gpu$CUDA_VISIBLE_DEVICES && echo $CUDA_VISIBLE_DEVICES >> seen && sleep 0.1 && rmdir gpu$CUDA_VISIBLE_DEVICES,1)",
          8));
  ok("fairfeed submit --file jobs.csv --batch b && fairfeed wait --batch b");
  EXPECT_EQ(ok("sort -u seen | xargs"), "0 1");
}

TEST_P(Working, PayloadsGoToAProgramAndLogsAreFollowedAndCapped) {
  work("--exec 'cat; until test -e go; do sleep 0.05; done; yes | head -c 900000'", "--log-limit 600K");
  ok("fairfeed submit -- true && fairfeed submit --payload 'hello\n'");
  Process& follower = spawn("fairfeed logs -f 2", "followed");
  EXPECT_THAT(await_lines("followed", 1), ElementsAre("hello"));
  write("go", "");
  EXPECT_EQ(follower.wait(), 0);
  EXPECT_THAT(read("followed"), testing::EndsWith("y\ny\n"));
  EXPECT_LT(ok("fairfeed logs 2").size(), 614'600);
  EXPECT_EQ(job(1)["state"], "queued");
}

TEST_P(Working, ACancelOrATimeoutEndsTheCommand) {
  work("-j 2");
  ok("fairfeed submit --shell -- 'echo $$ > pid; exec sleep 500' && fairfeed submit --timeout 0.1 -- sleep "
     "500");
  const pid_t pid = std::stoi(await_lines("pid", 1)[0]);
  ok("fairfeed cancel 1");
  EXPECT_EQ(sh("fairfeed wait 1 2").out, "0 done, 1 failed, 1 cancelled\n");
  EXPECT_FALSE(is_running(pid));
  EXPECT_EQ(job(2)["reason"], "it ran past its timeout");
}

TEST_P(Working, AJobThatKillsItsWorkerFailsAndTheRestGoOn) {
  work("-j 1");
  ok("fairfeed submit --shell -- 'kill -9 $PPID' && fairfeed submit -- true");
  EXPECT_EQ(sh("fairfeed wait 1 2").out, "1 done, 1 failed, 0 cancelled\n");
  EXPECT_THAT(ok("fairfeed jobs --state failed"), HasSubstr("its worker died or fell silent, 10 times"));
}

TEST_P(Working, AWorkerDrainsOnASignal) {
  Process& worker = work("-j 1");
  ok("fairfeed submit --shell -- 'echo >> began; until test -e go; do sleep 0.05; done' && fairfeed submit "
     "-- true");
  await_lines("began", 1);
  worker.send(SIGTERM);
  await_lines("spawned.log", 1);
  ok("sleep 0.3; touch go");
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_EQ(Json({job(1)["state"], job(2)["state"]}), Json({"done", "queued"}));
}

using SharedCommands = OnEitherStore;
INSTANTIATE_TEST_SUITE_P(Contract, SharedCommands, both_stores);
using InAFolder = Team;

TEST_P(SharedCommands, TheServerDrainsOnASignal) {
  serve("-j 1");
  if (in_a_folder()) expect_refused("fairfeed serve", "another fairfeed is serving");
  ok("fairfeed submit --shell -- 'echo >> began; until test -e go; do sleep 0.05; done' && fairfeed submit "
     "-- true");
  await_lines("began", 1);
  server->send(SIGTERM);
  ASSERT_TRUE(eventually([&] { return read("serve.log").find("finishing") != std::string::npos; }));
  EXPECT_EQ(total()["running"], 1);
  write("go", "");
  EXPECT_EQ(server->wait(), 0);
  EXPECT_EQ(ok("fairfeed jobs --json | jq -r '.jobs[].state' | xargs"), "done queued");
  expect_refused("fairfeed run --queue $FAIRFEED_QUEUE", "this is a shared queue");
}

TEST_P(SharedCommands, AFileGoesInWholeOrNotAtAllAndAKeyOnce) {
  write("good.csv", table("command", "echo #", 2'500));
  write("bad.csv", table("command,gpus", "echo #,1", 2'500) + "echo last,lots\n");
  for (const bool served : {false, true}) {
    if (served) serve();
    expect_refused("fairfeed submit --file bad.csv", "bad.csv:2502: \"gpus\" is \"lots\"");
    EXPECT_EQ(ok("fairfeed submit --file good.csv --key k | wc -l"), "2500");
    EXPECT_EQ(ok("fairfeed submit --key one -- true"), ok("fairfeed submit --key one -- false"));
    EXPECT_EQ(ok("fairfeed status --json | jq .total.queued"), "2501");
  }
  EXPECT_EQ(ok("fairfeed jobs --limit 3000 --json | jq '.jobs | length'"), "2501");
}

TEST_P(SharedCommands, OldJobsAndLogsAreDeletedAndTheirIdsNotReused) {
  serve("-j 1 --keep 1s");
  ok("fairfeed wait $(fairfeed submit -- echo hello)");
  EXPECT_TRUE(eventually([&] { return status_of("GET", "/v1/jobs/1", "") == 404; }));
  EXPECT_EQ(
      ok(in_a_folder() ? "find shared/logs -mindepth 1" : "psql -At $FAIRFEED_QUEUE -c 'TABLE fairfeed.log'"),
      "");
  EXPECT_EQ(ok("fairfeed submit -- true"), "2");
}

TEST_P(SharedCommands, HistoryIsReplayedBesideWhatHappened) {
  write("jobs.csv", table("user,command", "flood,sleep 0.05", 10) + "ann,sleep 0.05\n");
  ok("fairfeed submit --file jobs.csv");
  serve("-j 1 --policy fifo");
  ok("fairfeed wait $(seq 11)");
  ok("fairfeed simulate --from-queue $FAIRFEED_QUEUE --policy fair --jobs-out starts.csv");
  EXPECT_EQ(ok("grep ^actual starts.csv | grep -n ann | cut -d: -f1"), "11");
  EXPECT_EQ(ok("grep ^fair starts.csv | grep -n ann | cut -d: -f1"), "2");
}

TEST_P(SharedCommands, TheShellAndCppWorkersWork) {
  serve("-j 0 --listen 127.0.0.1:0");
  EXPECT_EQ(ok("example-queue"), "done: it exited with 0\nfailed: there is nothing to resize");
  spawn(fmt::format("env FAIRFEED_SERVER={} FAIRFEED_TOKEN={} " FAIRFEED_SOURCE "/examples/worker.sh grep a",
                    url, ok("fairfeed token create --role worker")));
  EXPECT_EQ(sh("fairfeed wait $(fairfeed submit --payload cat) $(fairfeed submit --payload dog)").out,
            "1 done, 1 failed, 0 cancelled\n");
  EXPECT_EQ(Queue{address()}.log(3), "cat\n");
}

TEST_F(InAFolder, AQueueThatAnEarlierRunLeftOpensWhole) {
  ok("mkdir shared && touch go");
  store::sqlite::connect(path() / "shared/queue.db")
      .execute(contents_of(FAIRFEED_SOURCE "/tests/queue/version_2.sql").c_str());
  ok("cp -r shared copy && fairfeed status --queue copy");
  EXPECT_EQ(sh("fairfeed run --queue copy -j 1").out, "three\nfour\n") << "a look leaves it to `run`";

  serve("-j 1");
  EXPECT_EQ(sh("fairfeed wait 1 2 3 4").out, "3 done, 1 failed, 0 cancelled\n");
  EXPECT_EQ(Json({job(1)["key"], job(1)["labels"]["team"], job(2)["exit_code"], job(3)["attempt"]}),
            Json({"first", "x", 3, 2}));
  EXPECT_EQ(ok("fairfeed logs 4"), "four");
  EXPECT_EQ(total()["done"], 3);
}

TEST_P(SharedCommands, NothingRunsOrIsCancelledOnAWordThatWasLeftOut) {
  serve("-j 1 --keep 1s");
  ok("fairfeed submit -- false && fairfeed submit --at 1h -- true");
  expect_refused("fairfeed cancel --user $(id -un) --batch ''", "is empty");
  expect_refused("fairfeed submit --after '' -- true", "is empty");
  expect_refused("fairfeed submit --gpus 1 -- true", "--gpus");
  expect_refused("fairfeed submit true", "put -- before the command");
  write("jobs.csv", "command,at,after\ntrue,2h,\ntrue,,2 3\n");
  expect_refused("fairfeed submit --file jobs.csv --after 99", "no job 99");
  write("jobs.csv", "command,at,after\ntrue,2h,\ntrue,,2\n");
  ok("fairfeed submit --file jobs.csv");
  EXPECT_EQ(Json({why(3)["cause"], why(4)["cause"]}), Json({"at", "after"}));

  // Job 4 fails with job 2, and is kept afresh by each retry until that is gone.
  ok("fairfeed cancel 2");
  ASSERT_TRUE(eventually([&] {
    api("POST", "/v1/retry", {{"ids", {4}}});
    return status_of("GET", "/v1/jobs/2", "") == 404;
  }));
  api("POST", "/v1/retry", {{"ids", {4}}});
  EXPECT_THAT(job(4)["reason"].get<std::string>(), HasSubstr("no longer kept"));
}

TEST_F(InAFolder, AJobThatOutlivesItsServerIsStillShownRunning) {
  write("rate.toml", "node.all = { rate = \"1/h\" }\n");
  serve("-j 2 --policy rate.toml");
  ok("fairfeed submit -- sleep 500 && fairfeed submit -- true");
  ASSERT_TRUE(becomes(1, "running"));
  EXPECT_NEAR(why(2)["starts_in"].get<double>(), 3'600, 100);
  EXPECT_THAT(sh("fairfeed submit --need gpus=1 -- true").err, HasSubstr("No worker"));
  kill_server();
  EXPECT_EQ(ok("fairfeed jobs --json | jq -r '.jobs[0].state'"), "running");
}

TEST_P(SharedCommands, AWatchedStatusFollowsTheQueue) {
  serve();
  spawn("fairfeed status --watch --json", "watched");
  EXPECT_EQ(Json::parse(await_lines("watched", 1)[0])["total"]["queued"], 0);
  add("ann", 3);
  EXPECT_TRUE(eventually([&] { return read("watched").find(R"("queued":3)") != std::string::npos; }));
}

}  // namespace
}  // namespace fairfeed::test
