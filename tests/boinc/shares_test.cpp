// Who gets how many of the jobs sent.
#include "admin.h"

namespace fairfeed::test {
namespace {

class BoincShares : public Admin {
 protected:
  void users(double first, double second, std::int64_t jobs) {
    site.add_user(1, first);
    site.add_user(2, second);
    site.submit({.user = 1, .jobs = jobs});
    site.submit({.user = 2, .jobs = jobs});
  }

  /// The most jobs of a batch that were fed with no other between them.
  std::int64_t longest_run(std::int64_t first, std::int64_t last) {
    std::int64_t run = 0;
    std::int64_t longest = 0;
    for (const std::string& line : lines_of(site.log())) {
      const std::size_t at = line.find("adding result [RESULT#");
      if (at == std::string::npos) continue;
      const std::int64_t id = std::stoll(line.substr(line.find('#', at) + 1));
      run = id >= first && id <= last ? run + 1 : 0;
      longest = std::max(longest, run);
    }
    return longest;
  }
};

TEST_F(BoincShares, QuotasOfFourAndTenSplitTheJobsSent) {
  users(4, 10, 15'000);
  site.start_feeder();
  take({.jobs = 14'000});
  EXPECT_NEAR(static_cast<double>(sent_of(1)), 4'000, 40);
  EXPECT_NEAR(static_cast<double>(sent_of(2)), 10'000, 100);

  // Each job was charged once.
  EXPECT_TRUE(
      eventually([&] { return status_of(1)["sent"] == sent_of(1) && status_of(2)["sent"] == sent_of(2); }));
}

TEST_F(BoincShares, AThousandToOneHolds) {
  users(1'000, 1, 12'000);
  site.start_feeder();
  take({.jobs = 10'010});
  EXPECT_NEAR(static_cast<double>(sent_of(2)), 10, 2);
}

TEST_F(BoincShares, HoldWhenTheSchedulerPrefersOneUsersPriority) {
  site.add_user(1, 1);
  site.add_user(2, 1);
  site.submit({.user = 1, .jobs = 4'000, .priority = -1'700'000'000});
  site.submit({.user = 2, .jobs = 4'000, .priority = 5});
  site.start_feeder();
  take({.jobs = 4'000});
  EXPECT_NEAR(static_cast<double>(sent_of(1)), 2'000, 60);  // the array ends up full of the first's
}

TEST_F(BoincShares, ANewcomerIsServedAtOnceButGetsAtMostTheBurst) {
  write("policy.toml", "[node.users]\norder = \"fair_share\"\nby = \"user\"\nburst = 100\n");
  users(4, 10, 6'000);
  site.start_feeder({"--policy", "policy.toml"});
  take({.jobs = 4'000});

  site.add_user(3, 10);
  const std::int64_t batch = site.submit({.user = 3, .jobs = 2'000});
  EXPECT_TRUE(eventually([&] { return slots_of(batch) > 0; })) << "though no slot has emptied";
  take({.jobs = 1'300});
  EXPECT_GE(longest_run(12'001, 14'000), 50);
  EXPECT_LE(longest_run(12'001, 14'000), 102);
  EXPECT_NEAR(static_cast<double>(sent_of(3)), 100 + 1'100 * 10 / 24.0, 30);
}

TEST_F(BoincShares, ANewcomerWithTheLargestQuotaGetsNoMoreForThat) {
  write("policy.toml", "[node.users]\norder = \"fair_share\"\nby = \"user\"\nburst = 100\n");
  users(1, 1, 3'000);
  site.start_feeder({"--policy", "policy.toml"});
  take({.jobs = 3'000});

  site.add_user(3, 20);
  const std::int64_t batch = site.submit({.user = 3, .jobs = 2'000});
  ASSERT_TRUE(eventually([&] { return slots_of(batch) > 0; }));
  take({.jobs = 1'000});
  EXPECT_LE(longest_run(6'001, 8'000), 121) << "the burst, and then its twenty turns";
}

TEST_F(BoincShares, AQuotaChangesWhileItRuns) {
  users(1, 1, 4'000);
  site.start_feeder();
  take({.jobs = 1'000});
  site.sql("update user_submit set quota = 9 where user_id = 2");
  ASSERT_TRUE(eventually([&] { return status_of(2)["share"] == 9; }));
  take({.jobs = 2'000});
  EXPECT_NEAR(static_cast<double>(sent_of(1)), 550 + 190, 20);
}

TEST_F(BoincShares, AUserIsPausedAndResumedAlsoAcrossARestart) {
  users(1, 1, 1'000);
  site.start_feeder();
  EXPECT_THAT(sh("fairfeed-boinc pause 2").out, HasSubstr("user 2 is paused"));
  EXPECT_TRUE(eventually([&] { return slots_of(1) == 100; }));
  site.start_feeder();
  take({.jobs = 500});
  EXPECT_EQ(sent_of(2), 0);
  EXPECT_EQ(status_of(2)["paused"], true);
  EXPECT_THAT(sh("fairfeed-boinc check --layout master").out, HasSubstr("note: user 2 is paused"));

  EXPECT_EQ(sh("fairfeed-boinc resume 2").out, "user 2 is resumed\n");
  ASSERT_TRUE(logs("user 2 is resumed"));
  take({.jobs = 700});
  EXPECT_NEAR(static_cast<double>(sent_of(2)), 320, 40)
      << "half of what was not in the array, and no arrears";
  for (const char* wrong : {"99", "ann", ""})
    EXPECT_EQ(sh(std::string{"fairfeed-boinc pause "} + wrong).code, 2);
}

TEST_F(BoincShares, TheAdminIsToldWhoIsLeftOutAndOfANewQuota) {
  users(1, 1, 150);
  site.start_feeder({"--user", "1"});
  EXPECT_TRUE(logs("user 2 has 150 unsent jobs, but is left out by --user"));
  site.sql("update user_submit set quota = 9 where user_id = 1");
  EXPECT_TRUE(logs("the quota of user 1 changed from 1 to 9"));
  ASSERT_TRUE(eventually([&] { return status_of(1)["share"] == 9; }));
  EXPECT_EQ(status_of(2)["left_out"], true);
  EXPECT_THAT(
      sh("fairfeed-boinc status").out,
      testing::AllOf(HasSubstr("--user leaves out the jobs of user 2"), HasSubstr("changed from 1 to 9, ")));
}

TEST_F(BoincShares, QuotasMayBeHugeOrZero) {
  users(3e15, 1e15, 200);
  site.start_feeder();
  EXPECT_EQ(slots_of(1), 75);

  site.sql("update user_submit set quota = if(user_id = 1, 0, -5)");
  site.start_feeder();
  EXPECT_EQ(slots_of(1), 50);
}

TEST_F(BoincShares, JobsOutsideAnyBatchAndUsersWithNoQuotaAreFed) {
  site.add_user(1, 2);
  site.submit({.user = 1, .jobs = 200});
  site.submit({.user = 7, .jobs = 200});
  site.submit({.user = 0, .jobs = 200});
  site.start_feeder();
  EXPECT_THAT((Ids{slots_of(1), slots_of(2), slots_of(0)}), ElementsAre(50, 25, 25));

  site.start_feeder({"--user", "7", "-user", "1"});
  EXPECT_EQ(slots_of(0), 0);
  EXPECT_NEAR(static_cast<double>(slots_of(1)), 67, 1);
}

TEST_F(BoincShares, ByComputingLargeJobsCountForMore) {
  site.add_user(1, 1);
  site.add_user(2, 1);
  site.submit({.user = 1, .jobs = 1'000, .flops = 9e15});
  site.submit({.user = 2, .jobs = 3'000, .flops = 1e15});
  site.start_feeder({"--policy", "computing"});
  take({.jobs = 2'000});
  EXPECT_NEAR(static_cast<double>(sent_of(1)), 200, 10);
}

TEST_F(BoincShares, APolicyFileReadsEveryLabel) {
  write("policy.toml", R"(root = "urgency"
demand = { slots = 1 }
label.urgent = { from = "priority", at_least = { no = -2147483648, yes = 10 } }
node.urgency = { order = "partitioned", by = "urgent", priority = { yes = 1 }, each = "apps" }
node.apps = { order = "fair_share", by = "app", shares = { y = 3 }, children = { x = "batches", y = "smallest" } }
node.batches = { order = "partitioned", by = "batch", each = "batch" }
node.batch = { limit = { slots = 5 } }
node.smallest = { order = "ordered_by", by = "flops" }
)");
  const std::int64_t limited = site.submit({.user = 1, .jobs = 100});
  const std::int64_t large = site.submit({.user = 1, .jobs = 100, .app = 2, .flops = 2e13});
  const std::int64_t small = site.submit({.user = 2, .jobs = 60, .app = 2, .flops = 1e13});
  const std::int64_t urgent = site.submit({.user = 2, .jobs = 30, .app = 2, .priority = 10});
  site.start_feeder({"--policy", "policy.toml"});
  EXPECT_THAT((Ids{slots_of(limited), slots_of(large), slots_of(small), slots_of(urgent)}),
              ElementsAre(5, 5, 60, 30));
}

}  // namespace
}  // namespace fairfeed::test
