// --policy and --limit, on real commands.
#include <csignal>

#include "support/user.h"

namespace fairfeed::test {
namespace {

using testing::HasSubstr;

class Policies : public User {
 protected:
  std::string order(const std::string& arguments) {
    return sh("fairfeed run --dry-run " + arguments + " | cut -f2 | paste -sd ''").out;
  }
};

TEST_F(Policies, ThoseBuiltInGiveTheirOrders) {
  write("jobs.csv", "user,id,command\nann,a,:\nann,b,:\nann,c,:\nbob,X,:\nbob,Y,:\n");
  EXPECT_EQ(order("jobs.csv --policy fifo"), "abcXY\n");
  EXPECT_EQ(order("jobs.csv --policy round-robin"), "aXbYc\n");
  EXPECT_EQ(order("jobs.csv --policy fair --share bob=9"), "aXYbc\n");

  write("wide.csv", "user,id,cpus,estimate,command\nann,a,,9s,:\nann,W,4,9s,:\nann,l,,1h,:\nann,s,,1s,:\n");
  EXPECT_EQ(order("wide.csv -j 4 --limit cpus=4 --policy fifo"), "aWls\n");
  EXPECT_EQ(order("wide.csv -j 4 --limit cpus=4 --policy easy"), "asWl\n");
  EXPECT_EQ(order("wide.csv -j 4 --limit cpus=4"), "alsW\n");
}

TEST_F(Policies, ALimitIsNeverExceededAndASmallJobPassesAPageOfWideOnes) {
  std::string jobs =
      "user,cpus,command\nann,2,echo 2 >>log; until test -e passed; do sleep 0.01; done; echo -2 >>log\n";
  for (int i = 0; i < 80; ++i) jobs += "ann,2,echo 2 >>log; echo -2 >>log\n";
  write("jobs.csv", jobs + "ann,,echo 1 >>log; touch passed; echo -1 >>log\n");
  EXPECT_EQ(sh("fairfeed run jobs.csv -j 4 --limit cpus=3").code, 0);
  int in_use = 0;
  for (const std::string& change : lines_of(read("log"))) ASSERT_LE(in_use += std::stoi(change), 3);
}

TEST_F(Policies, ARateSpacesRealStartsAndDoesNotSlowADryRun) {
  write("jobs.csv", table("user,command", "ann,date +%s%N", 4));
  write("slow.toml", "node.all = { rate = \"1/h\" }");
  EXPECT_EQ(order("jobs.csv --policy slow.toml"), "1234\n");

  write("quick.toml", "node.all = { rate = \"1/100ms\" }");
  const auto before = std::chrono::system_clock::now().time_since_epoch();
  const std::vector<std::string> starts = lines_of(sh("fairfeed run jobs.csv --policy quick.toml").out);
  EXPECT_GE(std::chrono::nanoseconds{std::stoll(starts.at(3))} - before, std::chrono::milliseconds{300});
}

TEST_F(Policies, OrderedByReachesPastThePageInMemory) {
  write("soonest.toml", "node.all = { order = \"ordered_by\", by = \"due\" }");
  write("jobs.csv",
        table("user,command,id,due", "ann,:,#,2027-06-01", 200) + "bob,:,first,2027-01-31 09:30\n");
  EXPECT_THAT(order("jobs.csv --policy soonest.toml"), testing::StartsWith("first1234"));
}

TEST_F(Policies, AKeptQueueFollowsANewPolicyWithoutItsFiles) {
  write("jobs.csv",
        "user;id;team;size;command\nann;hold;x;1;\"echo >log; sleep "
        "999\"\nann;a;x;1,500;:\nann;b;y;9;:\nbob;c;x;2;:\n");
  Process& run = start("fairfeed run -j 1 jobs.csv --queue q");
  await_lines("log", 1);
  run.send(SIGINT);
  finish();

  write("teams.toml", "node.teams = { order = \"partitioned\", by = \"team\" }");
  write("smallest.toml", "node.all = { order = \"ordered_by\", by = \"size\" }");
  EXPECT_EQ(order("--queue q --policy teams.toml"), "holdbac\n");
  EXPECT_EQ(order("--queue q --policy smallest.toml"), "holdacb\n");
  const Printed refused = sh("fairfeed run --queue q --limit size=5");
  EXPECT_THAT(refused.err, HasSubstr("jobs.csv:4: this job can never run: it needs 9 size"));
  EXPECT_EQ(refused.code, 2);
  EXPECT_EQ(order("--queue q"), "choldab\n");
}

TEST_F(Policies, AFileIsReadHoweverItWasSaved) {
  write("p.toml", "[node.jobs]\r\nlimit = { \"café\" = 1 }\r\n");
  for (const char* encoding : {"UTF-8", "UTF-16", "CP1252"}) {
    EXPECT_THAT(sh(std::string{"iconv -f UTF-8 -t "} + encoding + " p.toml | fairfeed policy check -").out,
                HasSubstr("limit café=1"));
  }
}

TEST_F(Policies, WhatIsMisspeltIsRefusedOrWarnedOf) {
  write("jobs.csv", "user,command\nann,true\n");
  write("p.toml", "node.all = { order = \"partitioned\", by = \"taem\", limit = { cpu = 1 } }");
  const std::vector<std::tuple<std::string, int, std::string>> cases{
      {"--policy roundrobin", 2, "did you mean \"round-robin\"?"},
      {"--policy gone.toml", 2, "gone.toml: cannot read it"},
      {"--policy /dev/zero", 2, "this is a binary file"},
      {"--policy fifo --share ann=2", 2, "this policy has no node that gives users shares"},
      {"--policy fifo --burst 1", 2, "this policy has no fair_share node"},
      {"--limit cpus", 2, "write RESOURCE=N"},
      {"--limit cpus=-1", 2, "is not from 0"},
      {"--limit cpus=1 --limit CPUs=2", 2, "has a limit already"},
      {"--limit cpus=0.5", 2, "jobs.csv:2: this job can never run: it needs 1 cpus"},
      {"--policy p.toml --limit cpu=0.5", 2, "it needs 1 cpu, but the limit is 0.5"},
      {"--policy p.toml", 0, "the policy goes by \"taem\", which no job has"},
      {"--policy p.toml", 0, "the policy limits \"cpu\", which no job needs"}};
  for (const auto& [flags, code, message] : cases) {
    const Printed printed = sh("fairfeed run jobs.csv " + flags);
    EXPECT_EQ(printed.code, code) << flags;
    EXPECT_THAT(printed.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace fairfeed::test
