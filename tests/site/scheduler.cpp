#include "site/scheduler.h"

#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include "os/host.h"
#include "support/scratch.h"

namespace fairfeed::test {
namespace {

constexpr std::int64_t first_volunteer = 1'000'000;  // well above the submitters' ids

constexpr std::string_view gpu = R"(<coprocs>
<coproc_cuda>
<count>1</count>
<peak_flops>1e12</peak_flops>
<have_cuda>1</have_cuda>
<available_ram>8e9</available_ram>
<req_secs>1e6</req_secs>
<req_instances>1</req_instances>
<cudaVersion>12000</cudaVersion>
<totalGlobalMem>8e9</totalGlobalMem>
<major>8</major>
<minor>0</minor>
</coproc_cuda>
</coprocs>)";

}  // namespace

std::optional<std::filesystem::path> boinc_build() {
  const char* tree = std::getenv("BOINC_BUILD");  // NOLINT(concurrency-mt-unsafe): one thread
  return tree == nullptr || *tree == '\0' ? std::nullopt : std::optional{std::filesystem::absolute(tree)};
}

RealScheduler::RealScheduler(Site& site, std::size_t most_jobs, const std::string& elements) : site_(site) {
  site.configure(fmt::format(R"(<master_url>http://127.0.0.1/</master_url>
<upload_url>http://127.0.0.1/u</upload_url>
<key_dir>{0}</key_dir>
<log_dir>{0}</log_dir>
<ignore_upload_certificates/>
<max_wus_to_send>{1}</max_wus_to_send>
<daily_result_quota>1000</daily_result_quota>
{2})",
                             site.folder().string(), most_jobs, elements));
  std::ofstream{site.folder() / "code_sign_public"} << "1024\n.\n";
  const std::string host = os::host_name();
  std::filesystem::create_directory(site.folder() / ("log_" + host.substr(0, host.find('.'))));
}

// The scheduler keeps a host's low turnaround in the column `error_rate`.
std::vector<std::int64_t> RealScheduler::request(const Computer& computer) {
  const std::int64_t host = first_volunteer + ++hosts_;
  const std::int64_t volunteer = computer.is_one_volunteer ? first_volunteer : host;
  site_.sql(fmt::format(
      "insert ignore into user (id, email_addr, authenticator) values ({0}, '{0}', 'key{0}')", volunteer));
  site_.sql(fmt::format("insert into host (id, userid, error_rate) values ({}, {}, {:d})", host, volunteer,
                        computer.has_low_turnaround));
  std::ofstream{site_.folder() / "request"}
      << fmt::format(R"(<scheduler_request>
<authenticator>key{0}</authenticator>
<hostid>{1}</hostid>
<rpc_seqno>1</rpc_seqno>
<core_client_major_version>8</core_client_major_version>
<core_client_minor_version>0</core_client_minor_version>
<client_cap_plan_class>1</client_cap_plan_class>
<platform_name>x86_64-pc-linux-gnu</platform_name>
<work_req_seconds>{2}</work_req_seconds>
<cpu_req_secs>{2}</cpu_req_secs>
<cpu_req_instances>0</cpu_req_instances>
{3}
<host_info>
<host_cpid>{1}</host_cpid>
<os_name>{4}</os_name>
<p_ncpus>1</p_ncpus>
<p_fpops>1e10</p_fpops>
<m_nbytes>8e9</m_nbytes>
<d_total>1e12</d_total>
<d_free>1e12</d_free>
</host_info>
</scheduler_request>
)",
                     volunteer, host, computer.asks_for_gpu_jobs ? 0 : 1'000'000,
                     computer.asks_for_gpu_jobs ? gpu : "", computer.system);

  Process cgi{[&] {
    std::filesystem::current_path(site_.folder() / "cgi-bin");
    become({"/bin/sh", "-c",
            "REQUEST_METHOD=POST REMOTE_ADDR=127.0.0.1 CONTENT_LENGTH=$(wc -c < ../request) ./cgi < "
            "../request > ../reply"},
           site_.folder() / "cgi.log");
  }};
  if (cgi.wait() != 0)
    throw std::runtime_error("the scheduler failed:\n" + contents_of(site_.folder() / "cgi.log"));
  return site_.numbers(fmt::format("select id from result where hostid = {}", host));
}

std::string RealScheduler::reply() const { return contents_of(site_.folder() / "reply"); }

}  // namespace fairfeed::test
