// Against BOINC's own programs, if BOINC_BUILD names a tree in which they are built. docs/boinc.md says how.
#include <regex>
#include <thread>

#include "admin.h"
#include "boinc/segment/find_layout.h"
#include "site/volunteers.h"

namespace fairfeed::test {
namespace {

class RealBoinc : public Admin {
 protected:
  RealBoinc() : Admin({.boinc = boinc_build()}) {}

  void SetUp() override {
    if (!boinc_build()) GTEST_SKIP() << "BOINC_BUILD is not set";
    site.add_user(1, 4);
    site.add_user(2, 10);
  }

  /// With no job's age.
  std::string shown() {
    const Printed printed = sh("cd bin && ./show_shmem");
    EXPECT_EQ(printed.code, 0) << printed;
    return std::regex_replace(printed.out, std::regex{" +[0-9]+s "}, " ");
  }

  /// The segment, with no job's time of entry.
  std::vector<std::byte> copied() {
    const Slots slots{site};
    std::vector<std::byte> bytes(slots.at<std::uint32_t>(4));
    slots.copy_to(bytes);
    for (std::size_t slot = 0; slot < 100; ++slot)
      std::fill_n(&bytes.at(slots.offset_of(slot) + 66'344), 4, std::byte{});
    return bytes;
  }
};

TEST_F(RealBoinc, HasAShippedLayout) { EXPECT_EQ(sh("fairfeed-boinc layout --layout master").code, 0); }

TEST_F(RealBoinc, ShowsTheSameSegmentAsTheStockFeeders) {
  site.configure("<reliable_on_priority>5</reliable_on_priority>");
  site.sql("insert into platform (id, name, deprecated) values (2, 'windows_x86_64', 0), (3, 'old', 1)");
  site.sql(
      "insert into app (id, name, deprecated, weight, beta, non_cpu_intensive) values (3, 'gone', 1, 1, 0, "
      "0), (4, 'z', 0, 2.5, 1, 1)");
  site.sql(
      "insert into app_version (appid, platformid, version_num, plan_class, pfc_n, pfc_avg) values (1, 1, "
      "101, '', 200, 2), "
      "(1, 1, 90, 'cuda', 500, 8), (1, 2, 101, 'opencl_ati', 0, 0), (1, 3, 101, '', 0, 0), (3, 1, 1, '', 0, "
      "0), (4, 2, 7, 'mt', 0, 0)");
  site.sql("insert into assignment (target_type, multi, workunitid) values (0, 1, 3), (1, 0, 4)");
  site.sql("insert into host (p_fpops, expavg_credit) select seq * 1e9, seq from seq_1_to_40");
  site.submit({.user = 1, .jobs = 30, .priority = 7});
  site.submit({.user = 2, .jobs = 30, .app = 2, .priority = -3});
  site.submit({.user = 0, .jobs = 30, .app = 4});
  site.sql(
      "update workunit set keywords = '1 2', hr_class = id % 2, size_class = id % 3, opaque = id / 7, "
      "app_version_num = id");

  site.start_feeder({"--priority_order_create_time"}, "feeder");
  ASSERT_TRUE(eventually([&] { return site.number("select min_avg_pfc from app where id = 1") == 2; }));
  const std::string stock = shown();
  const std::vector<std::byte> stock_bytes = copied();
  site.stop_feeder();
  site.sql("update app_version set pfc_scale = 0");
  site.sql("update app set min_avg_pfc = 1");

  site.start_feeder({"--priority_order_create_time"});
  EXPECT_THAT(stock, HasSubstr("plan_class: opencl_ati"));
  EXPECT_EQ(shown(), stock);

  // Byte for byte too, but for what the stock feeder leaves in padding and past the ends of texts.
  const boinc::Layout layout = boinc::find_layout({}, path());
  const std::vector<std::byte> bytes = copied();
  ASSERT_EQ(bytes.size(), stock_bytes.size());
  std::vector<std::pair<std::string, std::size_t>> structs{{boinc::header_struct, 0}};
  while (!structs.empty()) {
    const auto [name, start] = structs.back();
    structs.pop_back();
    for (const auto& [member, at] : layout.structs.at(name).members) {
      const std::size_t size = layout.size_of(at.type);
      const std::size_t first = start + at.offset;
      if (layout.structs.contains(at.type)) {
        for (std::size_t index = 0; index < (at.count == 0 ? 100 : at.count); ++index)
          structs.emplace_back(at.type, first + index * size);
        continue;
      }
      const auto* ours = reinterpret_cast<const char*>(&bytes[first]);
      const auto* theirs = reinterpret_cast<const char*>(&stock_bytes[first]);
      EXPECT_EQ(at.type == "char" ? std::strncmp(ours, theirs, at.count)
                                  : std::memcmp(ours, theirs, size * at.count),
                0)
          << name << "." << member << " at " << first;
    }
  }
}

TEST_F(RealBoinc, ItsSchedulerSendsWhatWeFeedInTheRightShares) {
  RealScheduler scheduler{site, 20};
  site.submit({.user = 1, .jobs = 2'000});
  site.submit({.user = 2, .jobs = 2'000});
  site.start_feeder();

  ASSERT_EQ(scheduler.request({}).size(), 20) << sh("cat log_*/* scheduler.log").out;
  const std::int64_t first = site.number("select min(id) from result where server_state = 4");
  EXPECT_THAT(scheduler.reply(), HasSubstr(fmt::format("<name>w{}_0</name>", first)));

  ASSERT_TRUE(eventually([&] { return !scheduler.request({}).empty() && sent_of(1) + sent_of(2) >= 1'400; }));
  const auto all = static_cast<double>(sent_of(1) + sent_of(2));
  EXPECT_NEAR(static_cast<double>(sent_of(1)), all * 4 / 14, 75);  // the array may be all one user's
  EXPECT_TRUE(
      eventually([&] { return status_of(1)["sent"] == sent_of(1) && status_of(2)["sent"] == sent_of(2); }));
  EXPECT_THAT(site.log(), Not(HasSubstr("was not sent")));
  RecordProperty("sent", fmt::format("{}:{}", sent_of(1), sent_of(2)));
}

class RealBoincCases : public RealBoinc, public testing::WithParamInterface<std::size_t> {};

TEST_P(RealBoincCases, HostsOfEveryKindFindWork) {
  const Case chosen = crowding_cases(5'000).at(GetParam());
  SCOPED_TRACE(chosen.name);
  constexpr std::size_t each = 10;
  RealScheduler scheduler{site, each, chosen.config};
  chosen.submit(site);
  site.start_feeder();
  Volunteers hosts{site, chosen.hosts, 1, &scheduler};
  const auto request = [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
    hosts.request(each);
  };
  for (int requests = 0; hosts.all.jobs < 500 && requests < 500; ++requests) request();
  hosts.reset_counts();
  while (hosts.all.requests < 300) request();
  EXPECT_LT(hosts.all.short_percent(), 2) << sh("tail -n 30 log_*/* scheduler.log").out;
  for (const auto& [kind, served] : hosts.by_kind) EXPECT_LT(served.short_percent(), 10) << kind;
}

INSTANTIATE_TEST_SUITE_P(Five, RealBoincCases, testing::Range<std::size_t>(0, 5));

}  // namespace
}  // namespace fairfeed::test
