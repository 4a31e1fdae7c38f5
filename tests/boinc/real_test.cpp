// Against BOINC's own programs, if BOINC_BUILD names a tree in which they are built. docs/boinc.md says how.
#include <cstdlib>
#include <regex>

#include "admin.h"
#include "boinc/segment/find_layout.h"
#include "os/host.h"

namespace fairfeed::test {
namespace {

std::optional<std::filesystem::path> boinc_build() {
  const char* tree = std::getenv("BOINC_BUILD");  // NOLINT(concurrency-mt-unsafe): one thread
  return tree == nullptr || *tree == '\0' ? std::nullopt : std::optional{std::filesystem::absolute(tree)};
}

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

  /// The reply to a host's request for that many seconds of work.
  std::string request(int seconds) {
    write("request", fmt::format(R"(<scheduler_request>
<authenticator>key1</authenticator>
<core_client_major_version>8</core_client_major_version>
<core_client_minor_version>0</core_client_minor_version>
<platform_name>x86_64-pc-linux-gnu</platform_name>
<work_req_seconds>{0}</work_req_seconds>
<cpu_req_secs>{0}</cpu_req_secs>
<cpu_req_instances>1</cpu_req_instances>
<host_info>
<host_cpid>{1}</host_cpid>
<domain_name>host{1}</domain_name>
<p_ncpus>8</p_ncpus>
<p_fpops>1e10</p_fpops>
<m_nbytes>8e9</m_nbytes>
<d_total>1e12</d_total>
<d_free>1e12</d_free>
</host_info>
</scheduler_request>
)",
                                 seconds, ++hosts_));
    return sh("cd cgi-bin && REQUEST_METHOD=POST REMOTE_ADDR=127.0.0.1 CONTENT_LENGTH=$(wc -c < ../request) "
              "./cgi < ../request")
        .out;
  }

 private:
  int hosts_ = 0;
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
  site.configure(
      fmt::format("<master_url>http://127.0.0.1/</master_url><upload_url>http://127.0.0.1/u</"
                  "upload_url><key_dir>{0}</key_dir>"
                  "<log_dir>{0}</log_dir><ignore_upload_certificates/><max_wus_to_send>20</max_wus_to_send>"
                  "<daily_result_quota>1000</daily_result_quota>",
                  path().string()));
  write("code_sign_public", "1024\n.\n");
  std::filesystem::create_directory(path() / ("log_" + os::host_name().substr(0, os::host_name().find('.'))));
  site.submit({.user = 1, .jobs = 2'000});
  site.submit({.user = 2, .jobs = 2'000});
  site.start_feeder();

  const std::string reply = request(10);
  ASSERT_THAT(reply, HasSubstr("<result>")) << sh("cat log_*/* scheduler.log").out;
  const std::int64_t first = site.number("select min(id) from result where server_state = 4");
  EXPECT_THAT(reply, HasSubstr(fmt::format("<name>w{}_0</name>", first)));

  ASSERT_TRUE(eventually([&] { return !request(100'000).empty() && sent_of(1) + sent_of(2) >= 1'400; }));
  const auto all = static_cast<double>(sent_of(1) + sent_of(2));
  EXPECT_NEAR(static_cast<double>(sent_of(1)), all * 4 / 14, 75);  // the array may be all one user's
  EXPECT_TRUE(
      eventually([&] { return status_of(1)["sent"] == sent_of(1) && status_of(2)["sent"] == sent_of(2); }));
  EXPECT_THAT(site.log(), Not(HasSubstr("was not sent")));
  RecordProperty("sent", fmt::format("{}:{}", sent_of(1), sent_of(2)));
}

}  // namespace
}  // namespace fairfeed::test
