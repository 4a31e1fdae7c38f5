#include "simulator.h"

namespace fairfeed::test {
namespace {

class Tune : public Simulator {};

TEST_F(Tune, ItChoosesOnTheEarlierPartAndReportsOnTheLater) {
  // The last two jobs are best run the other way round from the first two.
  write("jobs.csv", "user,arrival,runtime\nann,0,10\nbob,0,2\nann,100,4\nbob,100,30\n");
  const std::string policy =
      "# Ours.\n[node.users]\norder = \"partitioned\"\nby = \"user\"\npriority = { bob = ";
  write("p.toml", policy + "0 }\n");
  const auto result = json_of(
      "tune jobs.csv -j 1 --policy p.toml --vary priority.bob=-1..1 --minimize mean_wait_s --split 0.5");
  EXPECT_EQ(result["best"]["values"].dump(), R"({"node.users.priority.bob":"1"})");
  EXPECT_EQ(result["best"]["earlier"], 1);
  EXPECT_EQ(result["best"]["later"], 15);
  EXPECT_EQ(result["as_it_is"]["later"], 2);
  EXPECT_EQ(result["trials"].size(), 3);
  EXPECT_EQ(read("p.tuned.toml"), policy + "1 }\n");

  const Printed for_ann =
      sh("fairfeed tune jobs.csv -j 1 --policy p.toml --vary bob=1,-1 --minimize p99_wait:ann --split 0.5 -o "
         "a.toml");
  EXPECT_EQ(read("a.toml"), policy + "-1 }\n");
  EXPECT_THAT(for_ann.out, testing::HasSubstr("there is no gain"));
}

TEST_F(Tune, TheResultDoesNotDependOnTheCores) {
  const std::string command =
      "fairfeed tune examples/traces/lab.toml -j 8 --vary burst=0,10,1000 --vary charge=jobs,runtime "
      "--minimize mean_user_wait --json && cat fair.tuned.toml";
  const Printed on_all = sh(command);
  ASSERT_EQ(on_all.code, 0) << on_all;
  EXPECT_EQ(sh("taskset -c \"$(taskset -cp $$ | grep -o '[0-9]*$')\" " + command).out, on_all.out);
  EXPECT_EQ(sh("fairfeed policy check fair.tuned.toml").code, 0);
}

TEST_F(Tune, APolicyCannotWinByRefusingJobs) {
  write("jobs.csv", table("user,arrival,runtime,cpus", "ann,#,1,1\nbob,#,9,4", 10));
  const auto result = json_of("tune jobs.csv --policy fifo --vary limit.cpus=2,4 --minimize mean_wait");
  EXPECT_EQ(result["best"]["values"]["node.jobs.limit.cpus"], "4");
  EXPECT_TRUE(result["trials"][1]["earlier"].is_null());
}

TEST_F(Tune, AMistakeWritesNothing) {
  write("jobs.csv", table("user,arrival,runtime,cpus", "u#,#,1,2", 10));
  for (const auto& [arguments, message] :
       {std::pair{"--vary burst --minimize p99_wait", "write KEY=VALUES"},
        {"--vary brust=1 --minimize p99_wait", "did you mean \"burst\"?"},
        {"--vary burst=1,-1 --minimize p99_wait", "--vary node.users.burst=-1 makes this mistake"},
        {"--vary burst=1,2 --burst 3 --minimize p99_wait", "--burst sets this too"},
        {"--vary limit.cpus=2,4 --limit cpus=8 --minimize p99_wait", "--limit sets this too"},
        {"--vary shares.u1=2,4 --share u1=8 --minimize p99_wait", "--share sets this too"},
        {"--vary burst=1, --minimize p99_wait", "a value is missing"},
        {"--vary burst=9..1 --minimize p99_wait", "from low to high"},
        {"--vary burst=1..200 --vary max_bypass=1..200 --minimize p99_wait", "over the limit of 10,000"},
        {"--vary limit.cpus=1 --minimize p99_wait", "some job could never run"},
        {"--vary burst=1 --minimize p99_wiat", "did you mean \"p99_wait\"?"},
        {"--vary burst=1 --minimize light_makespan", "write makespan"},
        {"--vary burst=1 --minimize light_p99_wait", "no user is light"},
        {"--vary backfill=off --backfill easy --minimize p99_wait", "--backfill sets this too"},
        {"--vary burst=1 --minimize p99_wait:ann", "this user has no jobs"},
        {"--vary burst=1 --minimize p99_wait:u1", "no jobs in one part"},
        {"--vary burst=1 --minimize p99_wait --split 1", "--split 1: give"},
        {"--vary burst=1 --minimize p99_wait --split 0.99", "too few jobs"},
        {"--vary burst=1 --minimize p99_wait --out jobs.csv", "would replace"}}) {
    expect_refused(std::string{"tune jobs.csv -j 1 "} + arguments, message);
    EXPECT_FALSE(has("fair.tuned.toml"));
  }
}

}  // namespace
}  // namespace fairfeed::test
