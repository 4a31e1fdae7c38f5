// What the queue does for pilots and for Slurm's commands. tests/clusters has those programs themselves.
#include <random>

#include "lab.h"

namespace fairfeed::test {
namespace {

Json pool(const Json& more = Json::object()) {
  Json all{{"pool", "p"},       {"controller", "c"},   {"max", 10},
           {"seats", 4},        {"takes", "payloads"}, {"has", {{"cpus", 4}, {"gpus", 1}}},
           {"time_left", 3'600}};
  all.update(more);
  return all;
}

TEST_P(LabOnEitherStore, AWorkerGetsNoJobThatWouldOutlastItAndEveryOtherOne) {
  serve();
  std::mt19937 random{
      7};  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): the same each time
  const auto some_length = [&] { return 60 << (random() % 10); };
  for (const char* policy : {"balanced", "fair", "fifo", "easy"}) {
    ok(fmt::format("fairfeed policy apply {}", policy));
    std::map<int, int> waiting;
    for (int count = 0; count < 30; ++count) {
      const int length = some_length();
      Json job{{"payload", "p"},
               {"user", std::to_string(random() % 3)},
               {"timeout", length},
               {"need", {{"cpus", random() % 2}}}};
      if (random() % 2 == 0) job.update({{"timeout", "30d"}, {"labels", {{"estimate", length}}}});
      waiting[api("POST", "/v1/jobs", {{"jobs", {job}}})["ids"][0]] = length;
    }
    for (int round = 0; !waiting.empty(); ++round) {
      const int left = some_length() * 3 / 2;
      const auto fitting =
          std::ranges::count_if(waiting, [&](const auto& job) { return job.second <= left; });
      const Json leased = lease({{"worker", std::to_string(round % 3)},
                                 {"has", {{"cpus", 30}}},
                                 {"seats", 30},
                                 {"max", 30},
                                 {"time_left", left},
                                 {"wait", fitting > 0 ? 30 : 0}});
      ASSERT_EQ(std::ssize(leased), fitting) << policy;
      for (const Json& job : leased) {
        EXPECT_LE(waiting.extract(job["id"]).mapped(), left);
        complete(job);
      }
    }
  }
}

TEST_F(Lab, AWorkerWithNoLimitTakesWhatIsTooLongForTheOthers) {
  serve();
  add("ann", 1, {{"timeout", "3d"}});
  EXPECT_THAT(lease({{"worker", "brief"}, {"time_left", "1h"}, {"wait", 0.2}}), IsEmpty());
  EXPECT_THAT(why(1)["text"].get<std::string>(), HasSubstr("It needs a worker that will stay for 3d"));
  api("POST", "/v1/pilots", pool());
  EXPECT_THAT(why(1)["text"].get<std::string>(),
              HasSubstr("too long for the pilots of \"p\", which take jobs of up to 59m"));
  EXPECT_EQ(lease().at(0)["id"], 1);
}

TEST_F(Lab, NoJobIsPreemptedForOneThatWouldOutlastTheWorker) {
  write("p.toml",
        "root = 'u'\n[preemption]\nmin_runtime = '1ms'\n[node.u]\norder = 'fair_share'\nby = 'user'\ncharge "
        "= 'work'\n");
  serve("-j 0 --policy p.toml");
  add("ann", 2, {{"preemptible", true}, {"timeout", "50m"}});
  const Json leased = lease({{"worker", "w"}, {"seats", 2}, {"max", 2}, {"time_left", "1h"}, {"wait", 30}});
  const auto stopped = [&] {
    return api("POST", "/v1/heartbeat", {{"leases", {leased[0]["lease"], leased[1]["lease"]}}})["cancelled"]
        .size();
  };
  add("bob", 1, {{"timeout", "80m"}});
  ok("sleep 1");
  EXPECT_EQ(stopped(), 0);
  add("carl", 1, {{"timeout", "10m"}});
  EXPECT_TRUE(eventually([&] { return stopped() == 1; }));
}

TEST_P(LabOnEitherStore, OnlyJobsThatFitAPilotAndMayStartCountAsDemand) {
  serve();
  const auto wanted = [&] { return api("POST", "/v1/pilots", pool())["wanted"]; };
  EXPECT_EQ(wanted(), 0);
  add("ann", 50, {{"need", {{"cpus", 5}}}});
  add("ann", 50, {{"timeout", "2h"}});
  add("ann", 50, {{"at", 9'000'000'000}});
  ok("fairfeed submit -- true && fairfeed pause --user idle");
  add("idle", 50);
  EXPECT_EQ(wanted(), 0);
  add("ann", 5, {{"timeout", "50m"}});
  EXPECT_EQ(wanted(), 2);
  add("bob", 2, {{"need", {{"cpus", 3}}}});
  EXPECT_EQ(wanted(), 4);
  add("bob", 4, {{"need", {{"gpus", 0.4}}}});
  EXPECT_EQ(wanted(), 6);
  add("bob", 1'000);
  EXPECT_EQ(wanted(), 10);
  ok("fairfeed pause");
  EXPECT_EQ(wanted(), 0);
}

TEST_F(Lab, JobsThatALimitHoldsBackAreNoDemand) {
  write(
      "p.toml",
      "root = 'u'\n[demand]\njobs = 1\n[node.u]\norder = 'fair_share'\nby = 'user'\nlimit = { jobs = 2 }\n");
  serve("-j 0 --policy p.toml");
  add("ann", 100);
  add("bob", 100);
  api("POST", "/v1/pilots", pool());
  EXPECT_EQ(api("POST", "/v1/pilots", pool({{"seats", 1}}))["wanted"], 2);
  ASSERT_EQ(lease({{"max", 5}, {"wait", 30}}).size(), 2);
  EXPECT_EQ(api("POST", "/v1/pilots", pool())["wanted"], 0);
}

TEST_F(Lab, JobsThatMayBorrowAreDemandOnlyIfTheyCouldBeStopped) {
  serve();
  add("ann", 100, {{"preemptible", true}});
  for (const auto& [max_lost, wanted] : {std::pair{0.01, 10}, {0.0, 2}}) {
    write("p.toml", fmt::format(R"(root = "u"
      demand.jobs = 1
      preemption.max_lost = {}
      node.u = {{ order = "fair_share", by = "user", each = "user" }}
      node.user = {{ limit = {{ jobs = 2 }}, borrow = true }})",
                                max_lost));
    ok("fairfeed policy apply p.toml");
    EXPECT_TRUE(eventually([&, count = wanted] {
      return api("POST", "/v1/pilots", pool({{"seats", 1}}))["wanted"] == count;
    }));
  }
}

TEST_F(Lab, WorkersAndWhyKnowOfPendingPilotsAndOneControllerHasAPool) {
  serve();
  add("ann", 1);
  add("ann", 1, {{"need", {{"cpus", 64}}}});
  const Json pending{{"pending", {{{"name", "one"}, {"reason", "Priority"}}}},
                     {"failure", "no such\x1b partition"}};
  EXPECT_THAT(api("POST", "/v1/pilots", pool(pending))["connected"], IsEmpty());
  EXPECT_EQ(worker("one")["state"], "pending");
  EXPECT_THAT(ok("fairfeed workers"),
              testing::AllOf(HasSubstr("pending (Priority)"), HasSubstr("failing: no such\\x1b partition")));
  EXPECT_EQ(why(1)["cause"], "pilots");
  EXPECT_THAT(why(1)["text"].get<std::string>(), HasSubstr("1 pilot pending (Priority)"));
  EXPECT_EQ(why(2)["cause"], "no_worker");
  EXPECT_EQ(status_of("POST", "/v1/pilots", pool({{"controller", "other"}}).dump()), 409);

  lease({{"worker", "id"}, {"name", "one"}, {"duration", "1h"}, {"wait", 30}});
  EXPECT_EQ(api("POST", "/v1/pilots", pool(pending))["connected"], Json({"one"}));
  api("POST", "/v1/pilots", pool({{"ended", {"one"}}, {"duration", 0}}));
  EXPECT_TRUE(becomes(1, "queued"));
  EXPECT_EQ(job(1)["reason"], "its pilot ended");
  EXPECT_EQ(status_of("POST", "/v1/pilots", pool({{"controller", "other"}}).dump()), 200);
}

TEST_F(Lab, AWorkerLeavesWhenIdleAndFailsIfItNeverReachedItsServer) {
  serve("-j 0");
  ok("fairfeed submit -- sleep 1.5 && fairfeed submit -- true && fairfeed work -j 1 --max-idle 1s");
  EXPECT_EQ(total()["done"], 2);
  expect_refused(
      fmt::format("fairfeed work --server http://127.0.0.1:{} --max-idle 1s --evictable", free_port()),
      "cannot reach", 3);
  expect_refused("fairfeed work --max-time 0.5s", "from a second");
}

TEST_P(LabOnEitherStore, AJobOfUnknownLengthIsNotGivenTwiceToWorkersThatItOutlasts) {
  serve("-j 0");
  ok("fairfeed submit" + gated("a") + " && fairfeed work --max-time 5s");
  EXPECT_EQ(job(1)["state"], "queued");
  EXPECT_EQ(job(1)["reason"], "its worker's time ran out");
  ok("fairfeed submit -- true && fairfeed work --max-time 3s --max-idle 1s");
  EXPECT_EQ(job(1)["attempt"], 1);
  write("a.go", "");
  ok("fairfeed work --max-time 1m --max-idle 1s");
  EXPECT_EQ(total()["done"], 2);
}

TEST_F(Lab, AnEvictedWorkerGivesItsJobsBackEvenIfTheyAreSignalledFirst) {
  serve_by_tcp("-j 0");
  Process& box = add_box("pilot", "-j 3 --evictable");
  for (const std::string name : {"a", "b", "c"}) ok("fairfeed submit" + gated(name));
  const pid_t first = await_run("a");
  const pid_t second = await_run("b");
  await_run("c");
  const pid_t supervisor = std::stoi(ok(fmt::format("ps -o ppid= {}", second)));
  ::kill(first, SIGTERM);
  ::kill(supervisor, SIGKILL);
  ASSERT_TRUE(eventually([&] { return !is_running(first) && !is_running(second); }));
  std::this_thread::sleep_for(std::chrono::milliseconds{50});
  box.send(SIGTERM);
  box.send(SIGTERM);
  EXPECT_EQ(box.wait(), 0);
  for (const int id : {1, 2, 3}) {
    EXPECT_TRUE(becomes(id, "queued"));
    EXPECT_EQ(job(id)["attempts"][0]["ending"], "interrupted");
    EXPECT_EQ(job(id)["attempt"], 1);
  }
  EXPECT_TRUE(eventually([&] { return worker("pilot").is_null(); }));
}

TEST_F(Lab, ASignalReachesAJobHereOrOnAnotherMachine) {
  serve_by_tcp("-j 1");
  add_box("beta", "-j 1");
  write("inner.sh", "trap 'echo inner' USR1 USR2; echo >>up; while :; do sleep 9 & wait; done");
  for (int count = 0; count < 2; ++count)
    ok("fairfeed submit --batch b --shell -- 'trap \"echo outer\" USR1 USR2; sh inner.sh & while :; do wait; "
       "done'");
  await_lines("up", 2);
  EXPECT_THAT((std::array{job(1)["worker"], job(2)["worker"]}), testing::Contains("beta"));
  EXPECT_EQ(ok("fairfeed signal --batch b -s usr1"), "signalled 2 jobs");
  for (const int id : {1, 2}) EXPECT_TRUE(eventually([&] { return log_of(id) == "outer"; }));
  EXPECT_EQ(api("POST", "/v1/signal", {{"ids", {1, 2}}, {"signal", SIGUSR2}, {"all", true}})["changed"], 2);
  for (const int id : {1, 2})
    EXPECT_TRUE(eventually([&] { return log_of(id).find("inner") != std::string::npos; }));
  expect_refused("fairfeed signal 1 -s NOPE", "write a name like USR1");
  EXPECT_EQ(status_of("POST", "/v1/signal", R"({"ids": [1], "signal": 9})",
                      ok("fairfeed token create --role user --user ann")),
            404);
  ok("fairfeed cancel --batch b");
}

TEST_P(LabOnEitherStore, AJobAsksToRunAgainByItsExitCodeEvenAtItsTimeout) {
  serve("-j 2");
  write("steps.sh",
        "case $FAIRFEED_ATTEMPT in 1) exit 85;; 2) trap 'exit 85' TERM; sleep 60 & wait;; *) echo "
        "$FAIRFEED_TIMEOUT; exit 4;; esac");
  EXPECT_EQ(sh("fairfeed submit --wait --requeue-on 85 --timeout 1s -- sh steps.sh").code, 4);
  EXPECT_EQ(log_of(1), "1");
  EXPECT_EQ(job(1)["attempt"], 3);
  EXPECT_EQ(job(1)["attempts"][1]["reason"], "it asked to be queued again");
  expect_refused("fairfeed submit --requeue-on 256 -- true", "to 255");
}

TEST_F(Lab, AnExportedFunctionOfBashReachesTheJob) {
  serve("-j 1");
  EXPECT_EQ(
      ok(R"(bash -c 'module() { echo "loaded $1"; }; export -f module; fairfeed submit --wait -- bash -c "module x"')"),
      "loaded x");
}

TEST_F(Lab, AUserRequeuesTheirOwnJob) {
  serve();
  const std::string token = ok("fairfeed token create --role user --user ann");
  add("ann", 1);
  lease();
  EXPECT_EQ(api("POST", "/v1/requeue", {{"ids", {1}}}, token)["changed"], 1);
  EXPECT_EQ(api("GET", "/v1/status", {}, token)["caller"], "ann");
}

TEST_P(LabOnEitherStore, AListingTakesIdsAndATime) {
  serve();
  add("ann", 3);
  add("bob", 1, {{"at", 9'000'000'000}});
  complete(lease().at(0));
  complete(lease().at(0));
  const auto listed = [&](const client::Query& query, const std::string& token = "") {
    std::vector<int> ids;
    const Json reply = client::Link{address(token)}.get("/v1/jobs", query);
    for (const Json& one : reply["jobs"]) ids.push_back(one["id"]);
    return ids;
  };
  EXPECT_THAT(listed({{"ids", "4,1,99"}}), ElementsAre(1, 4));
  EXPECT_THAT(listed({{"ids", "4,1"}}, ok("fairfeed token create --role user --user bob")), ElementsAre(4));
  EXPECT_THAT(listed({{"since", job(2)["ended"].dump()}}), ElementsAre(2, 3, 4));
  EXPECT_THAT(listed({{"since", "2200-01-01"}}), ElementsAre(3, 4));
}

}  // namespace
}  // namespace fairfeed::test
