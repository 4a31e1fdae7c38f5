// The flags and the duties of the stock feeder.
#include "admin.h"
#include "boinc/segment/find_layout.h"
#include "boinc/segment/record.h"

namespace fairfeed::test {
namespace {

class BoincStock : public Admin {
 protected:
  Ids fed_with(std::vector<std::string> flags) {
    site.start_feeder(std::move(flags));
    return results_in_array();
  }

  /// A copy, as it is now.
  boinc::Record header() {
    const Slots slots{site};
    bytes_.resize(slots.at<std::uint32_t>(4));
    slots.copy_to(bytes_);
    return {layout_, layout_.header(), bytes_.data()};
  }

  std::vector<std::string> versions() {
    std::vector<std::string> all;
    const boinc::Record head = header();
    for (std::size_t index = 0; std::cmp_less(index, head["napp_versions"].whole()); ++index) {
      const boinc::Record version = head.child("app_versions", index);
      all.push_back(fmt::format("{} {}{}{}", version["appid"].whole(), version["version_num"].whole(),
                                version["plan_class"].text(),
                                version["deprecated"].whole() != 0 ? " old" : ""));
    }
    return all;
  }

 private:
  boinc::Layout layout_ = boinc::find_layout({.name = "master"}, path());
  std::vector<std::byte> bytes_;
};

TEST_F(BoincStock, AnOrderMakesOneLineOfAllUsers) {
  site.configure("<shmem_work_items>4</shmem_work_items>");
  site.submit({.user = 1, .jobs = 50, .priority = 1});
  site.submit({.user = 2, .jobs = 50, .priority = 2});
  site.submit({.user = 2, .jobs = 50, .priority = -1});
  for (const char* flag : {"--priority_order", "-priority_order_create_time", "--batch_accel"})
    EXPECT_EQ(fed_with({flag}), from_to(51, 54));
  EXPECT_EQ(fed_with({"--priority_asc"}), from_to(101, 104));
  EXPECT_THAT(
      fed_with({"--random_order"}),
      testing::UnorderedElementsAreArray(site.numbers("select id from result order by random limit 4")));
  const Ids shuffled = fed_with({"--random_order_db"});
  EXPECT_NE(fed_with({"--random_order_db"}), shuffled);
  EXPECT_THAT(fed_with({"--priority_asc", "--policy", "fair"}), ElementsAre(1, 2, 101, 102));
}

TEST_F(BoincStock, SomeJobsCanBeSelected) {
  site.submit({.user = 1, .jobs = 6});
  site.submit({.user = 1, .jobs = 3, .app = 2});
  site.sql("update result set workunitid = 4 where id = 5");
  EXPECT_THAT(fed_with({"--mod", "3", "1"}), ElementsAre(1, 4, 7));
  EXPECT_THAT(fed_with({"--wmod", "3", "1"}), ElementsAre(1, 4, 5, 7));
  EXPECT_THAT(fed_with({"--appids", "2,8", "--sleep_interval", "2"}), ElementsAre(7, 8, 9));
}

TEST_F(BoincStock, AllappsDividesTheSlotsByWeightAndByBatchTakesTurns) {
  site.sql("update app set weight = 4 where id = 2");
  const std::int64_t x = site.submit({.user = 1, .jobs = 500});
  const std::int64_t y = site.submit({.user = 1, .jobs = 500, .app = 2});
  site.start_feeder({"--allapps"});
  EXPECT_EQ(slots_of(y), 80);
  take({.jobs = 20, .can_run = [&](const Slot& slot) { return slot.batch == x; }});
  EXPECT_TRUE(eventually([&] { return slots_of(x) + slots_of(y) == 100; }));
  EXPECT_EQ(slots_of(y), 80);

  site.start_feeder({"--by_batch"});
  EXPECT_EQ(slots_of(y), 50);
  site.sql("update app set weight = 0 where id = 1");
  site.start_feeder({"--allapps"});
  EXPECT_EQ(slots_of(y), 100);
}

TEST_F(BoincStock, TheLatestVersionOfEachPlanClassIsInTheTable) {
  site.sql(
      "insert into app_version (appid, platformid, version_num, plan_class, deprecated, min_core_version) "
      "values "
      "(1, 1, 101, '', 0, 706), (1, 1, 102, '', 1, 0), (1, 1, 90, 'cuda', 0, 0), (1, 7, 103, '', 0, 0), (2, "
      "1, 99, '', 0, 0), (2, 1, 101, '', 0, 0)");
  site.sql("update app set min_version = 100 where id = 2");
  site.start_feeder();
  EXPECT_THAT(versions(), ElementsAre("1 90cuda", "1 101", "2 100 old", "2 101"));
  EXPECT_EQ(header().child("app_versions", 1)["min_core_version"].whole(), 70'600);
  EXPECT_EQ(header().element("have_apps_for_proc_type", 1).whole(), 1);

  site.sql("update app_version set deprecated = 1 where plan_class = 'cuda' or appid = 2");
  write("reread_db", "");
  EXPECT_TRUE(eventually([&] { return versions() == std::vector<std::string>{"1 101"}; }));
  EXPECT_EQ(header().element("have_apps_for_proc_type", 1).whole(), 0);
}

TEST_F(BoincStock, TablesThatNoLongerFitAreNotWritten) {
  site.submit({.user = 1, .jobs = 300});
  site.start_feeder();
  site.sql("insert into app (name) select seq from seq_1_to_9");
  write("reread_db", "");
  ASSERT_TRUE(logs("keeping the old tables: the table app has 11 rows in use"));
  EXPECT_EQ(header()["napps"].whole(), 2);
  take({.jobs = 300});
}

TEST_F(BoincStock, VersionsAreScaledToTheMostEfficientProcessor) {
  site.sql("update app_version set pfc_n = 200, pfc_avg = 2");
  site.sql(
      "insert into app_version (appid, platformid, version_num, plan_class, pfc_n, pfc_avg) values (1, 1, "
      "100, 'cuda', 500, 8)");
  site.start_feeder();
  EXPECT_THAT(site.numbers("select ifnull(pfc_scale, 0) * 100 from app_version order by id"),
              ElementsAre(100, 0, 25));
  EXPECT_THAT(site.numbers("select min_avg_pfc from app order by id"), ElementsAre(2, 1));
  EXPECT_EQ(header().child("app_versions", 1)["pfc_scale"].real(), 0.25);
}

TEST_F(BoincStock, SlotsAndAppsFollowTheConfiguration) {
  site.configure(
      "<reliable_on_priority>5</reliable_on_priority><job_size_matching/><non_cpu_intensive>1</"
      "non_cpu_intensive>"
      "<homogeneous_redundancy>2</homogeneous_redundancy><feeder_query_size>10</feeder_query_size>");
  site.submit({.user = 1, .priority = 5, .flops = 3e12});
  site.submit({.user = 1, .priority = 4, .flops = 1e12});
  site.sql("update workunit set hr_class = 1 where id = 2");
  site.sql("update app set n_size_classes = 3 where id = 1");
  write("size_census_x", "1e9\r\n2.5e9\r\n");
  site.start_feeder();

  const boinc::Record head = header();
  const auto described = [&](std::size_t index) {
    const boinc::Record slot = head.child("wu_results", index);
    return fmt::format("{} {} {} {}", slot.child("workunit")["name"].text(), slot["need_reliable"].whole(),
                       slot["infeasible_count"].whole(), slot["fpops_size"].real());
  };
  EXPECT_EQ(described(0), "w1 1 0 1");
  EXPECT_EQ(described(1), "w2 0 1 -1");
  EXPECT_EQ(head["have_nci_app"].whole(), 1);
  EXPECT_EQ(head.child("apps", 1)["homogeneous_redundancy"].whole(), 2);
  EXPECT_EQ(head.child("apps", 0).element("size_class_quantiles", 1).real(), 2.5e9);

  site.configure("<dont_send_jobs/>");
  EXPECT_THAT(fed_with({}), ElementsAre());
  site.configure("<dont_send_jobs>0</dont_send_jobs><hr_allocate_slots></hr_allocate_slots>");
  EXPECT_THAT(fed_with({}), ElementsAre(1, 2));
}

}  // namespace
}  // namespace fairfeed::test
