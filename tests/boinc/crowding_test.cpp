// Jobs that no host takes.
#include "admin.h"

namespace fairfeed::test {
namespace {

class BoincCrowding : public Admin {
 protected:
  static bool only_y(const Slot& slot) { return slot.app == 2; }
};

TEST_F(BoincCrowding, JobsThatNoHostTakesKeepFewSlotsAndTheAdminIsToldOfThem) {
  site.add_user(1, 1'000);
  const std::int64_t unwanted = site.submit({.user = 1, .jobs = 5'000, .memory = 64.0 * (1U << 30U)});
  site.submit({.user = 2, .jobs = 3'000, .app = 2});
  const std::string address = fmt::format("127.0.0.1:{}", free_port());
  site.start_feeder({"--listen", address});
  take({.jobs = 1'000, .can_run = only_y});
  EXPECT_TRUE(eventually([&] { return slots_of(unwanted) == 5 && status_of(1)["untaken"] == 5'000; }));

  const std::string whose = "user 1 (app x; batch 1; memory bound 64 GB)";
  EXPECT_TRUE(logs("no host takes the jobs of " + whose));
  EXPECT_THAT(sh("fairfeed-boinc status").out, HasSubstr(", no host has taken the jobs of " + whose));
  const auto untaken = nlohmann::json::parse(sh("fairfeed-boinc status --json").out)["classes"][1];
  EXPECT_EQ(untaken["common"]["batch"], "1");
  EXPECT_GE(untaken["untaken_since"], std::time(nullptr) - 300);
  const std::string metrics = sh("curl -s " + address + "/metrics").out;
  for (const std::string& line : std::vector<std::string>{
           "user_untaken_jobs{user=\"1\"} 5000", "user_backlog_jobs{user=\"1\"} 5000",
           "class_untaken{class=\"1\"} 1", "class_info{class=\"1\",jobs_of=\"" + whose + "\"} 1"})
    EXPECT_THAT(metrics, HasSubstr("fairfeed_boinc_" + line));

  take({.jobs = 2'000, .can_run = only_y});
  EXPECT_TRUE(eventually([&] { return slots_of(unwanted) == 100; })) << "as nobody else is waiting";
}

TEST_F(BoincCrowding, WithAppsThenUsersAppsDivideTheSlotsAndUsersEachAppsPart) {
  site.sql("update app set weight = 3 where id = 2");
  site.add_user(1, 4);
  const Ids batches{site.submit({.user = 1, .jobs = 200}), site.submit({.user = 2, .jobs = 200}),
                    site.submit({.user = 1, .jobs = 200, .app = 2}),
                    site.submit({.user = 2, .jobs = 200, .app = 2})};
  site.start_feeder({"--policy", "apps-then-users"});
  EXPECT_THAT((Ids{slots_of(batches[0]), slots_of(batches[1]), slots_of(batches[2]), slots_of(batches[3])}),
              ElementsAre(20, 5, 60, 15));
}

TEST_F(BoincCrowding, WithUsersThenAppsHostsThatRunOnlyYFindWorkBehindX) {
  site.submit({.user = 1, .jobs = 100'000});
  site.start_feeder({"--policy", "users-then-apps"});
  site.submit({.user = 1, .jobs = 300, .app = 2});
  take({.jobs = 300, .can_run = only_y});
}

TEST_F(BoincCrowding, OneLiveUserIsFoundAmongMoreDeadOnesThanSlots) {
  site.configure("<shmem_work_items>10</shmem_work_items>");
  for (int user = 1; user <= 20; ++user) site.submit({.user = user, .jobs = 20});
  site.submit({.user = 21, .jobs = 200, .app = 2});
  site.start_feeder();
  take({.jobs = 200, .can_run = only_y});
}

TEST_F(BoincCrowding, AQuietSpellCostsALargeShareOneSlot) {
  site.add_user(1, 1'000);
  const std::int64_t large = site.submit({.user = 1, .jobs = 2'000});
  const std::int64_t small = site.submit({.user = 2, .jobs = 2'000});
  site.start_feeder();
  take({.jobs = 1, .can_run = [&](const Slot& slot) { return slot.batch == small; }});
  ASSERT_TRUE(logs("to make way"));
  EXPECT_TRUE(eventually([&] { return slots_of(large) == 99 && slots_of(small) == 1; }));
}

class BoincLimits : public BoincCrowding {
 protected:
  BoincLimits() {
    write("limit.toml", R"(root = "users"
demand = { slots = 1 }
node.users = { order = "fair_share", by = "user", each = "user" }
node.user = { order = "fair_share", by = "app", limit = { slots = 40 } }
)");
  }
};

TEST_F(BoincLimits, AnAppThatNoHostRunsCannotHoldAllOfItsUsersLimit) {
  const std::int64_t unwanted = site.submit({.user = 1, .jobs = 2'000});
  site.submit({.user = 1, .jobs = 5'000, .app = 2});
  site.start_feeder({"--policy", "limit.toml"});
  const Hosts hosts{site, {.per_second = 500, .can_run = only_y}};
  EXPECT_TRUE(logs("no host takes the jobs of user 1 (app x"));
  EXPECT_TRUE(eventually([&] { return slots_of(unwanted) == 2 && hosts.so_far().sent > 200; }));
}

TEST_F(BoincLimits, PurgedJobsRestAndBoostedOnesComeIn) {
  site.submit({.user = 1, .jobs = 500});
  site.start_feeder({"--policy", "limit.toml", "--purge_stale", "0.9"});
  EXPECT_TRUE(logs("adding result [RESULT#120]"));

  site.start_feeder({"--policy", "limit.toml"});
  site.sql("update result set priority = 50 where id = 300");
  EXPECT_TRUE(eventually([&] { return is_in_array(300); }));
}

}  // namespace
}  // namespace fairfeed::test
