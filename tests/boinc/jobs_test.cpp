// Which of a user's jobs are in the array, as the database changes.
#include "admin.h"

namespace fairfeed::test {
namespace {

using BoincJobs = Admin;
using namespace std::chrono_literals;

TEST_F(BoincJobs, TheHighestPriorityGoesFirstAndThenTheOldestWorkunit) {
  site.configure("<shmem_work_items>5</shmem_work_items>");
  site.submit({.user = 1, .jobs = 20, .priority = -7});
  site.sql("update result set priority = -6 where id = 15");
  site.sql("update result set server_state = 5 where id = 1");
  site.sql("insert into result (id, workunitid, batch, priority, server_state) values (99, 1, 1, -7, 2)");
  site.start_feeder();
  EXPECT_THAT(results_in_array(), ElementsAre(2, 3, 4, 15, 99));
}

TEST_F(BoincJobs, TheLastJobsOfABatchAreBoostedPastALargeBacklog) {
  site.submit({.user = 1, .jobs = 50'000});
  site.submit({.user = 1, .jobs = 1'000});
  const std::int64_t other = site.submit({.user = 2, .jobs = 1'000});
  site.start_feeder();
  site.sql("update result set priority = 1 where id between 50971 and 51000");
  ASSERT_TRUE(eventually([&] { return std::ranges::count(in_array(), 1, &Slot::priority) == 30; }));
  EXPECT_EQ(slots_of(other), 50) << "they take their own user's slots";

  take({.jobs = 30});
  EXPECT_EQ(site.numbers("select id from result where server_state = 4 order by id"),
            from_to(50'971, 51'000));
}

// The pause makes the look for changes and the first round of probes fall due together.
TEST_F(BoincJobs, ABoostedJobDoesNotEnterAsAProbeAndLoseItsPriority) {
  site.submit({.user = 1, .jobs = 200});
  site.submit({.user = 1, .jobs = 200});
  Process& feeder = site.start_feeder();
  ASSERT_TRUE(eventually([&] { return is_in_array(100); }));
  feeder.send(SIGSTOP);
  site.sql("update result set priority = 1 where id > 396");
  std::this_thread::sleep_for(1100ms);
  feeder.send(SIGCONT);
  ASSERT_TRUE(eventually([&] { return is_in_array(397) && is_in_array(400); }));
  EXPECT_EQ(std::ranges::count(in_array(), 1, &Slot::priority), 4);
}

TEST_F(BoincJobs, ABoostIsFoundAmongManyPriorities) {
  for (std::int64_t level = 1; level <= 80; ++level)
    site.submit({.user = 1 + level / 60, .jobs = 300, .priority = -10 * level});
  site.start_feeder();
  site.sql("update result set priority = -595 where id = 23900");  // to the head of the second user's line
  EXPECT_TRUE(eventually([&] { return is_in_array(23'900); }));
}

TEST_F(BoincJobs, WithTheOptionalIndexABoostIntoALargeLevelIsFound) {
  site.submit({.user = 1, .jobs = 30'000, .priority = 1});
  site.submit({.user = 2, .jobs = 1'000});
  site.submit({.user = 1, .jobs = 30'000, .priority = 1});
  site.sql("update result set mod_time = '2020-01-01'");
  site.sql("alter table result add index res_changed (server_state, mod_time)");
  site.start_feeder();
  site.sql(
      "update result set priority = 1 where id = 30900");  // a sweep would take over a minute to get there
  EXPECT_TRUE(eventually([&] { return is_in_array(30'900); }));
}

TEST_F(BoincJobs, ABoostOfAJobInASlotIsShownToTheScheduler) {
  site.submit({.user = 1, .jobs = 10});
  site.start_feeder();
  site.sql("update result set priority = 3 where id = 7");
  EXPECT_TRUE(eventually([&] { return std::ranges::count(in_array(), 3, &Slot::priority) == 1; }));
  EXPECT_EQ(results_in_array(), from_to(1, 10));
}

TEST_F(BoincJobs, ACancelledBatchLeavesTheArrayAndLiveJobsTakeItsSlots) {
  const std::int64_t cancelled = site.submit({.user = 1, .jobs = 5'000});
  const std::int64_t live = site.submit({.user = 1, .jobs = 200});
  site.start_feeder();
  ASSERT_GE(slots_of(cancelled), 99) << "the other batch may have a probe";

  site.sql("update workunit set error_mask = 16 where batch = 1");
  EXPECT_TRUE(eventually([&] { return slots_of(live) == 100; }));
  EXPECT_TRUE(eventually([&] {
    return site.number("select count(*) from result where server_state = 5 and outcome = 5") == 5'000;
  }));
  EXPECT_EQ(site.number("select count(*) from result where server_state = 2"), 200);
}

TEST_F(BoincJobs, JobsThatAreEndedOrDeletedLeaveToo) {
  site.submit({.user = 1, .jobs = 1'000});
  site.start_feeder();
  site.sql("update result set server_state = 5, outcome = 5 where id <= 30 or id between 300 and 600");
  site.sql("delete from result where id between 31 and 60 or id between 101 and 299");
  site.sql("delete from workunit where id between 61 and 100");
  EXPECT_TRUE(eventually([&] { return results_in_array() == from_to(601, 700); }));
  EXPECT_EQ(status_of(1)["sent"], 0);
}

TEST_F(BoincJobs, NewJobsAreFoundWhateverTheirIds) {
  site.submit({.user = 1, .jobs = 20});
  site.sql("update result set server_state = 1 where id = 5");
  site.sql("update workunit set transitioner_flags = 1 where id = 6");
  site.start_feeder();
  EXPECT_EQ(in_array().size(), 18);

  site.submit({.user = 2, .jobs = 5});
  site.sql("update result set server_state = 2 where id = 5");
  site.sql("update workunit set transitioner_flags = 0");
  EXPECT_TRUE(eventually([&] { return results_in_array() == from_to(1, 25); }));
}

TEST_F(BoincJobs, AJobWithAnUnknownAppIsSkippedUntilTheAppIsThere) {
  site.submit({.user = 1, .jobs = 3, .app = 9});
  site.submit({.user = 1, .jobs = 3});
  site.start_feeder();
  EXPECT_EQ(results_in_array(), from_to(4, 6));
  EXPECT_TRUE(logs("[warning] skipping [RESULT#3] and any like it: its app 9 is unknown"));

  site.sql("insert into app (id, name) values (9, 'z')");
  site.sql("update app set deprecated = 1 where id = 1");
  write("reread_db", "");
  EXPECT_TRUE(eventually([&] { return results_in_array() == from_to(1, 3); }));
  EXPECT_FALSE(has("reread_db"));
}

TEST_F(BoincJobs, ASlowSchedulerGetsNoJobTwice) {
  site.configure("<shmem_work_items>4</shmem_work_items>");
  site.submit({.user = 1, .jobs = 100});
  site.start_feeder();
  take({.jobs = 8, .delay = 200ms});
  EXPECT_TRUE(eventually([&] { return status_of(1)["sent"] == 8; }));
  EXPECT_THAT(site.log(), Not(HasSubstr("was not sent")));
}

TEST_F(BoincJobs, AJobThatIsTakenButNeverSentIsFedAgainAndChargedOnce) {
  site.submit({.user = 1, .jobs = 300});
  site.start_feeder();
  take({.jobs = 300, .drop_every = 40});
  EXPECT_TRUE(eventually([&] { return status_of(1)["sent"] == 300; }));
  EXPECT_TRUE(logs("left its slot but was not sent"));
}

TEST_F(BoincJobs, AStaleJobIsPurgedAndFreedFromItsClassOfHost) {
  site.configure("<shmem_work_items>2</shmem_work_items>");
  site.submit({.user = 1, .jobs = 4});
  site.sql("update workunit set hr_class = 3 where id = 1");
  site.start_feeder({"--purge_stale", "1"});
  ASSERT_TRUE(logs("adding result [RESULT#4]"));
  EXPECT_THAT(site.numbers("select hr_class * 10 + target_nresults from workunit"), ElementsAre(2, 1, 1, 1));
  take({.jobs = 4});
}

// The first job costs its user a million others, unless it is refunded.
TEST_F(BoincJobs, APurgedJobIsRefunded) {
  site.submit({.user = 1, .flops = 1e18});
  const std::int64_t rest = site.submit({.user = 1, .jobs = 1'000});
  site.submit({.user = 2, .jobs = 1'000});
  site.start_feeder({"--policy", "computing", "--purge_stale", "0.5"});
  EXPECT_TRUE(eventually([&] { return slots_of(rest) >= 40; }));
  EXPECT_TRUE(logs("removing result [RESULT#1] from slot 0, as it is stale"));
}

TEST_F(BoincJobs, JobsThatTheSizeRegulatorReleasesAreFound) {
  site.sql("update app set n_size_classes = 2 where id = 2");
  write("size_census_y", "1e9\n");
  site.submit({.user = 1, .jobs = 1'000});
  const std::int64_t sized = site.submit({.user = 2, .jobs = 100, .app = 2});
  site.submit({.user = 1, .jobs = 40'000});  // a sweep would take over a minute to pass these
  site.sql("update result set server_state = 1 where appid = 2");
  site.start_feeder();
  site.sql("update result set server_state = 2 where appid = 2");
  EXPECT_TRUE(eventually([&] { return slots_of(sized) > 0; }));
}

}  // namespace
}  // namespace fairfeed::test
