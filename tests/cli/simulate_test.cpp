#include <csignal>
#include <random>

#include "simulator.h"

namespace fairfeed::test {
namespace {

using testing::HasSubstr;

TEST_F(Simulator, AChangeThatRoundingWouldHideIsGivenAsAPercentage) {
  EXPECT_THAT(
      sh("fairfeed simulate examples/traces/sacct.txt.gz --limit cpus=128 --policy easy --policy balanced")
          .out,
      testing::ContainsRegex(R"(pays in throughput: .*"ann" by [0-9.]+%)"));
}

TEST_F(Simulator, TheSixDatabaseExamplesFinishWhenTheyShould) {
  const std::vector<std::tuple<std::string, std::string, std::vector<double>>> examples{
      {"fast", "database/unlimited", {0.010}},         {"fast", "database/queue", {0.055}},
      {"fast-fast", "database/queue", {0.055, 0.110}}, {"fast-fast", "database/turns", {0.100, 0.110}},
      {"fast-slow", "database/pool", {0.231, 0.331}},  {"fast-slow", "policies/lanes", {0.155, 0.450}}};
  for (const auto& [trace, policy, expected] : examples) {
    const auto result = json_of(std::string{"simulate examples/database/"}
                                    .append(trace)
                                    .append(".csv --policy examples/")
                                    .append(policy)
                                    .append(".toml"));
    std::vector<double> finishes;
    for (const auto& user : result["policies"][0]["users"]) finishes.push_back(user["finish_s"]);
    EXPECT_EQ(finishes, expected) << policy;
  }
}

class SharedTraces : public Simulator {
 protected:
  void SetUp() override {
    const std::filesystem::path traces = FAIRFEED_SOURCE "/../shared/traces";
    if (!std::filesystem::exists(traces)) GTEST_SKIP() << "the public logs are not in " << traces;
    std::filesystem::create_directory_symlink(traces, path() / "traces");
  }
};

TEST_F(SharedTraces, GiveTheFiguresOfAnIndependentSimulator) {
  const std::vector<std::tuple<std::string, int, std::vector<double>>> logs{
      {"kth-sp2.swf.gz", 28'481, {353'776.41, 6'834.59, 6'814.97, 92.69}},
      {"nasa-ipsc.swf.gz", 18'066, {8.08, 4.07, 1.03, 1.01}},
      {"metacentrum.swf.gz --limit cpus=2176", 17'898, {1'361.93, 1'358.57, 9.18, 8.64}}};
  for (const auto& [log, jobs, expected] : logs) {
    const auto policies = json_of("simulate --policy fifo --policy easy traces/" + log)["policies"];
    for (const std::size_t i : {0UL, 1UL}) {
      EXPECT_EQ(policies[i]["jobs"], jobs) << log;
      EXPECT_NEAR(policies[i]["mean_wait_s"], expected[i], 0.005) << log;
      EXPECT_NEAR(policies[i]["mean_bounded_slowdown"], expected[2 + i], 0.005) << log;
    }
  }
}

// Each bound is a ratio to `easy`: the light users' mean wait and their p99, everyone's mean, and the
// longest.
TEST_F(SharedTraces, BalancedServesEveryoneBetterThanEasy) {
  const std::vector<std::tuple<std::string, std::vector<double>, std::vector<double>>> logs{
      {"kth-sp2.swf.gz", {0.40, 0.60, 0.80, 2.5}, {0.50, 1.0}},
      {"metacentrum.swf.gz --limit cpus=2176", {0.60, 0.95, 0.90, 2.5}, {1.0, 1.05}}};
  for (const auto& [log, bounds, bounds_with_no_estimates] : logs) {
    const auto policies = json_of("simulate --policy easy --policy balanced traces/" + log)["policies"];
    const auto guessing =
        json_of("simulate --policy balanced --ignore-estimates traces/" + log)["policies"][0];
    const auto ratio = [&](const nlohmann::json& policy, const char* figure) {
      const nlohmann::json::json_pointer at{figure};
      return policy[at].get<double>() / policies[0][at].get<double>();
    };
    std::size_t index = 0;
    for (const char* figure : {"/light/mean_wait_s", "/light/p99_wait_s", "/mean_wait_s", "/max_wait_s"})
      EXPECT_LE(ratio(policies[1], figure), bounds[index++]) << log << figure;
    EXPECT_LE(ratio(policies[1], "/mean_bounded_slowdown"), 1) << log;
    EXPECT_LE(ratio(guessing, "/light/mean_wait_s"), bounds_with_no_estimates[0]) << log;
    EXPECT_LE(ratio(guessing, "/mean_wait_s"), bounds_with_no_estimates[1]) << log;
  }
}

TEST_F(Simulator, MachinesAreCheckedAndJobsThatFitNoneAreSkipped) {
  write("jobs.csv", "user,runtime,gpus,cpus\nann,10,4,1\nann,10,4,40\nbob,10,,40\n");
  const auto result = json_of("simulate jobs.csv --machine gpus=4,cpus=32 --machine cpus=64");
  EXPECT_EQ(result["policies"][0]["jobs"], 2);
  EXPECT_EQ(result["skipped"]["too_wide"], 1);
  for (const char* machine : {"gpus", "gpus=1,", "gpus=1,gpus=2", "gpus=-1", "jobs=0.5"}) {
    const Printed refused = sh(std::string{"fairfeed simulate jobs.csv --machine "} + machine);
    EXPECT_EQ(refused.code, 2) << machine;
    EXPECT_THAT(refused.err, HasSubstr("--machine"));
  }
}

TEST_F(Simulator, BalancedIsSuggestedOnlyWhereJobsDifferMuchAndNoPolicyIsNamed) {
  write("alike.csv", "user,runtime\nann,1\nann,1\nbob,2\nbob,2\n");
  write("unlike.csv", "user,runtime\nann,1\nann,1\nbob,60\nbob,60\n");
  write("run.csv", "user,command\nann,true\nann,true\nann,true\nbob,sleep 3\n");
  EXPECT_THAT(sh("fairfeed simulate unlike.csv -j1").err, HasSubstr("--policy balanced may serve"));
  EXPECT_THAT(sh("fairfeed run run.csv -j1").err, HasSubstr("--policy balanced may serve"));
  EXPECT_EQ(sh("fairfeed simulate unlike.csv -j1 --policy fair").err, "");
  EXPECT_EQ(sh("fairfeed simulate alike.csv -j1").err, "");
}

TEST_F(Simulator, FromAndToCutATraceByDateOrByTimeFromItsStart) {
  write("days.csv", "user,runtime,arrival\na,1,2027-01-01\nb,1,2027-01-02\nc,1,2027-01-03\nd,1,2027-01-04\n");
  for (const std::string period : {"--from 2027-01-02 --to 2027-01-04", "--from 1d --to 3d"}) {
    const auto result = nlohmann::json::parse(sh("fairfeed simulate days.csv -j1 --json " + period).out);
    EXPECT_EQ(result["policies"][0]["jobs"], 2);
    EXPECT_EQ(result["policies"][0]["finish_s"], 86'401);
  }
  EXPECT_THAT(sh("fairfeed simulate days.csv -j1 --from 2028-01-01").err,
              HasSubstr("the arrivals span 3d00h from 2027-01-01 00:00 UTC"));
  EXPECT_THAT(sh("fairfeed simulate days.csv -j1 --to 20270102").err, HasSubstr("write a date like"));
  write("bare.csv", "user,runtime\na,1\n");
  EXPECT_THAT(sh("fairfeed simulate bare.csv -j1 --to 2027-01-01").err, HasSubstr("has no dates"));
}

TEST_F(SharedTraces, EveryRowOfTheOthersIsAccountedFor) {
  const auto slurm = json_of("simulate traces/sacct-sample.txt --limit cpus=2 --limit memory=3G");
  EXPECT_EQ(slurm["policies"][0]["finish_s"], 12'805 + 17);
  EXPECT_EQ(slurm["skipped"].dump(), R"({"job_step":3})");
  EXPECT_EQ(slurm["adjusted"].dump(), R"({"still_running":1})");
  const auto requests = json_of(
      "simulate traces/genai-requests.csv -j 2 --column user=groupId --column arrival=gmt_create "
      "--column runtime=exec_time_seconds");
  EXPECT_EQ(requests["policies"][0]["jobs"], 26'823);
  EXPECT_EQ(requests["policies"][0]["users"].size(), 4'247);
}

TEST_F(Simulator, TheMachineIsTheFlagsOrTheLogsOrLessByPolicy) {
  const std::string jobs =
      "1 0 0 10 4 -1 -1 4 10 -1 1 1 1 -1 -1 -1 -1 -1\n2 0 0 10 4 -1 -1 4 10 -1 1 2 1 -1 -1 -1 -1 -1\n"
      "3 0 0 10 8 -1 -1 8 10 -1 1 3 1 -1 -1 -1 -1 -1\n";
  write("bare.swf", jobs);
  write("log.swf", "; MaxProcs: 8\n" + jobs);
  write("half.toml", "[node.all]\nlimit = { cpus = 4 }\n");
  write("double.toml", "[node.all]\nlimit = { cpus = 16 }\n");
  const auto makespan = [&](const std::string& arguments) {
    return json_of("simulate " + arguments)["policies"][0]["makespan_s"];
  };
  EXPECT_EQ(makespan("log.swf"), 20);
  EXPECT_EQ(makespan("log.swf -j 1"), 30);
  EXPECT_EQ(makespan("log.swf --limit cpus=16"), 10);
  EXPECT_EQ(makespan("log.swf --policy double.toml"), 20);
  EXPECT_EQ(makespan("bare.swf --policy double.toml"), 10);
  expect_refused("simulate bare.swf", "bare.swf:1: this log has no MaxProcs; give the size of the machine");

  const auto compared = json_of("simulate log.swf --policy easy --policy half.toml");
  EXPECT_EQ(compared["skipped"].dump(), R"({"too_wide":1})");
  EXPECT_EQ(compared["policies"][0]["jobs"], 2);
  EXPECT_THAT(
      sh("fairfeed simulate log.swf --limit cpus=4").out,
      HasSubstr("skipped 1 row: wider than the machine (line 4: it needs 8 cpus, but the limit is 4)"));
}

TEST_F(Simulator, AFlagGoesToThePoliciesThatItSuits) {
  write("jobs.csv", table("user,runtime", "ann,1\nbob,1", 60));
  const auto policies =
      json_of("simulate jobs.csv -j 1 --policy fifo --policy fair --share ann=3 --burst 0")["policies"];
  EXPECT_EQ(policies[0]["users"]["ann"]["finish_s"], 119);
  EXPECT_NEAR(policies[1]["users"]["ann"]["finish_s"], 80, 1);
  EXPECT_LT(policies[0]["fairness"], 0.8);
  EXPECT_GT(policies[1]["fairness"], 0.99);
  EXPECT_THAT(sh("fairfeed simulate jobs.csv --share anne=2 --column usr=user").err,
              testing::AllOf(HasSubstr("\"anne\", who has no jobs"), HasSubstr("nothing limits"),
                             HasSubstr("\"usr\", which nothing reads")));
}

TEST_F(Simulator, TheSameInputGivesTheSameBytes) {
  const std::string command =
      "fairfeed simulate examples/traces/lab.toml --limit cpus=8 --policy easy --policy fair --charge "
      "runtime "
      "--json --jobs-out jobs.csv --report page.html && cat jobs.csv page.html";
  const Printed first = sh(command);
  ASSERT_EQ(first.code, 0) << first.err;
  EXPECT_TRUE(sh("export LC_ALL=C.UTF-8 TZ=Asia/Tokyo MALLOC_TOP_PAD_=4096; " + command).out == first.out);
}

TEST_F(Simulator, OneWorkerRunsTheJobsInTheOrderPredicted) {
  write("drf.toml",
        "[node.users]\norder = \"drf\"\nby = \"user\"\nshares = { u0 = 4 }\nlimit = { cpus = 4 }\n");
  write("shortest.toml", "[node.jobs]\norder = \"ordered_by\"\nby = \"runtime\"\n");
  write("teams.toml",
        "root = \"teams\"\nnode.users = { order = \"fair_share\", by = \"user\", charge = \"cpus\" }\n"
        "node.teams = { order = \"partitioned\", by = \"team\", priority = { t1 = 1 }, each = \"users\" }\n");
  std::mt19937 dice{1};
  std::string jobs = "id,user,team,priority,cpus,runtime,command\n";
  for (int id = 0; id < 120; ++id) {
    for (const auto& [prefix, number] : {std::pair<const char*, std::size_t>{"j", id},
                                         {"u", dice() % 5},
                                         {"t", dice() % 3},
                                         {"", dice() % 9 / 7},
                                         {"", 1 + dice() % 4}}) {
      jobs.append(prefix).append(std::to_string(number)).append(",");
    }
    jobs.append(std::to_string(1 + dice() % 99)).append("ms,echo j").append(std::to_string(id)).append("\n");
  }
  write("jobs.csv", jobs);
  for (const std::string flags :
       {"--share u1=3", "--policy fifo", "--policy round-robin", "--limit cpus=4",
        "--policy easy --limit cpus=4", "--policy drf.toml", "--policy shortest.toml", "--policy teams.toml",
        "--policy examples/policies/lanes.toml"}) {
    const std::string predicted = sh("fairfeed simulate jobs.csv -j 1 --jobs-out out.csv >/dev/null " +
                                     flags + " && sed 1d out.csv | cut -d, -f2")
                                      .out;
    EXPECT_EQ(lines_of(predicted).size(), 120) << flags;
    EXPECT_EQ(sh("fairfeed run jobs.csv -j 1 " + flags).out, predicted) << flags;
  }
}

TEST_F(Simulator, UsersTextStaysText) {
  write("jobs.jsonl", R"({"user": "=1+1", "runtime": 1.5, "id": "@x"}
{"user": "</script><b>", "runtime": "1us", "id": "a,\"b\"\n"}
{"user": "\u001b[2J", "runtime": 1, "id": -3})");
  const Printed printed = sh("fairfeed simulate jobs.jsonl -j 1 --jobs-out out.csv --report page.html");
  EXPECT_THAT(printed.out, testing::AllOf(HasSubstr("[2J"), Not(HasSubstr("\x1b"))));
  EXPECT_EQ(read("out.csv"),
            "policy,id,user,arrival_s,start_s,finish_s\nfair,'@x,'=1+1,0,0,1.5\n"
            "fair,\"a,\"\"b\"\"\",</script><b>,0,1.5,1.500001\nfair,-3,\x1b[2J,0,1.500001,2.500001\n");
  EXPECT_THAT(read("page.html"), Not(HasSubstr("<b>")));
  EXPECT_TRUE(json_of("simulate jobs.jsonl -j 1")["policies"][0]["users"].contains("</script><b>"));
}

TEST_F(Simulator, AMistakeChangesNoFile) {
  write("out.csv", "precious");
  write("good.csv", "user,runtime,cpus\nann,1,2\n");
  write("bad.csv", "user,runtime,cpus\nann,1,1\nbob,1,many\n");
  for (const auto& [arguments, message] :
       {std::pair{"bad.csv --limit cpus=1", "bad.csv:3: cpus \"many\" is not a number"},
        {"good.csv --limit cpus=1", "no job to simulate\nskipped 1 row: wider than the machine"},
        {"absent.csv", "absent.csv: cannot read it"},
        {"/bin/sh", "/bin/sh:1: this is a binary file"},
        {"good.csv --column runtime", "--column runtime: write OURS=THEIRS"},
        {"good.csv --column runtime=took", "good.csv:1: missing column \"took\""},
        {"good.csv --policy fair --policy fair", "named twice"},
        {"good.csv --policy fifo --burst 1", "this policy has no fair_share node"},
        {"good.csv -j 0", "-j 0: give a whole number"},
        {"good.csv --report ./good.csv", "this would replace another file"},
        {"good.csv --report no/such.html", "--report no/such.html: No such file or directory"}}) {
    expect_refused(std::string{"simulate --jobs-out out.csv "} + arguments, message);
    EXPECT_EQ(read("out.csv"), "precious");
  }
  EXPECT_EQ(sh("fairfeed simulate good.csv --jobs-out /dev/full").code, 3);
}

TEST_F(Simulator, ATerminalGetsProgressAndCtrlCLeavesNothing) {
  write("feed",
        "echo user,runtime; until grep -q reading screen; do yes ann,1 | head -5000; sleep 0.05; done");
  ASSERT_EQ(
      sh("TERM=xterm script --quiet --flush --return -c 'sh feed | fairfeed simulate - -j 1' screen").code,
      0);
  EXPECT_THAT(read("screen"), testing::ContainsRegex("\rreading +[0-9,]+ jobs"));

  sh("mkfifo pipe");
  const Process& waiting = start("fairfeed simulate pipe --jobs-out out.csv");
  ASSERT_TRUE(eventually([&] { return !sh("ls -A | grep fairfeed").out.empty(); }));
  waiting.send(SIGINT);
  EXPECT_EQ(finish().code, 130);
  EXPECT_EQ(sh("ls -A | grep -e fairfeed -e out.csv").out, "");
}

TEST_F(Simulator, ALimitOnWhatNoJobNamesGetsAWarning) {
  write("jobs.csv", "user,runtime,gpus\nann,1,0\nbob,1,2\n");
  EXPECT_EQ(sh("fairfeed simulate jobs.csv --limit gpu=2").err,
            "fairfeed: warning: the trace has no \"gpu\", so each job needs 1\n");
  EXPECT_EQ(sh("fairfeed simulate jobs.csv --limit gpus=2").err, "");
}

TEST_F(Simulator, LightUsersBringLessWorkThanTheAverage) {
  write("jobs.csv", "user,runtime,cpus\nwide,10,4\nlong,50,1\nsmall,20,1\nsmall,1,1\n");
  const auto result = json_of("simulate jobs.csv --limit cpus=4 --policy fifo")["policies"][0];
  EXPECT_EQ(result["light"]["users"], 1);
  EXPECT_EQ(result["light"]["jobs"], 2);
  EXPECT_EQ(result["light"]["p99_wait_s"], 10);
  EXPECT_EQ(result["heavy"]["users"], 2);
  EXPECT_EQ(result["heavy"]["mean_wait_s"], 5);
}

TEST_F(Simulator, TheBackfillFlagChangesOnlyTheFairPolicies) {
  write("jobs.csv", "user,runtime,cpus\nann,10,1\nbob,10,2\ncy,5,1\n");
  const auto wait_of_cy = [&](const std::string& flags, std::size_t policy) {
    return json_of("simulate jobs.csv --limit cpus=2 " +
                   flags)["policies"][policy]["users"]["cy"]["max_wait_s"];
  };
  EXPECT_EQ(wait_of_cy("--policy easy --policy fair --backfill off", 0), 0);
  EXPECT_EQ(wait_of_cy("--policy easy --policy fair --backfill off", 1), 20);
  EXPECT_EQ(wait_of_cy("--policy fifo --backfill easy", 0), 0);
  expect_refused("simulate jobs.csv --backfill eager", "write off, bounded or easy");
}

}  // namespace
}  // namespace fairfeed::test
