#include "site/site.h"

#include <sys/sem.h>
#include <sys/shm.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "site/hosts.h"
#include "support/scratch.h"

namespace fairfeed::test {

namespace fs = std::filesystem;

Site::Site(fs::path folder, const Options& options)
    : folder_(std::move(folder)),
      has_programs_(options.boinc.has_value()),
      key_(0x7f000000 + ::getpid()),
      server_(folder_ / "mariadb", options.server) {
  for (const char* name : {"bin", "cgi-bin", "tmp_host"}) fs::create_directory(folder_ / name);
  configure("");
  if (options.boinc) {
    run_script(*options.boinc / "db/schema.sql");
    run_script(*options.boinc / "db/constraints.sql");
    fs::create_symlink(*options.boinc / "sched/cgi", folder_ / "cgi-bin/cgi");
    for (const char* name : {"feeder", "feeder_user", "show_shmem"})
      fs::create_symlink(*options.boinc / "sched" / name, folder_ / "bin" / name);
  } else {
    run_script(FAIRFEED_SOURCE "/tests/site/schema.sql");
  }
  sql("insert into platform (id, name, user_friendly_name) values (1, 'x86_64-pc-linux-gnu', 'Linux')");
  sql("insert into app (id, name, user_friendly_name) values (1, 'x', 'X'), (2, 'y', 'Y')");
  sql("insert into app_version (appid, platformid, version_num, xml_doc) select id, 1, 100, "
      "concat('<app_version>\\n<app_name>', name, "
      "'</app_name>\\n<version_num>100</version_num>\\n</app_version>\\n') from app");
}

Site::~Site() {
  feeder_.reset();
  ::shmctl(::shmget(key_, 0, 0), IPC_RMID, nullptr);
  ::semctl(::semget(::ftok(folder_.c_str(), 'a'), 0, 0), 0, IPC_RMID);
}

void Site::configure(const std::string& elements) const {
  std::ofstream{folder_ / "config.xml"} << fmt::format(
      "<boinc>\n<config>\n<db_name>project</db_name>\n<db_user>boincadm</db_user>\n<db_host>localhost</"
      "db_host>\n"
      "<shmem_key>{:#x}</shmem_key>\n{}\n</config>\n</boinc>\n",
      key_, elements);
}

std::vector<std::int64_t> Site::numbers(const std::string& query) {
  std::vector<std::int64_t> column;
  const boinc::Rows rows = sql(query);
  for (const boinc::Rows::Row& row : rows.all()) column.push_back(row.whole(0U));
  return column;
}

void Site::add_user(std::int64_t id, double quota, const std::string& name) {
  sql(fmt::format(
      "insert into user (id, name, email_addr, authenticator) values ({0}, '{1}', '{0}', 'key{0}')", id,
      name.empty() ? fmt::format("user {}", id) : name));
  sql(fmt::format("insert into user_submit (user_id, quota) values ({}, {})", id, quota));
}

std::int64_t Site::submit(const Batch& batch) {
  std::int64_t id = 0;
  if (batch.user != 0) {
    sql(fmt::format("insert into batch (user_id) values ({})", batch.user));
    id = number("select last_insert_id()");
  }
  const std::int64_t last = number("select max(id) from workunit");
  const std::string ids = fmt::format("seq_{}_to_{}", last + 1, last + batch.jobs);
  sql(fmt::format(
      "insert into workunit (id, name, appid, batch, priority, rsc_fpops_est, rsc_fpops_bound, delay_bound, "
      "rsc_memory_bound, target_nresults, xml_doc) "
      "select seq, concat('w', seq), {}, {}, {}, {}, 1e18, 864000, {}, {}, '<workunit>\\n</workunit>\\n' "
      "from {}",
      batch.app, id, batch.priority, batch.flops, batch.memory, batch.copies, ids));
  const std::int64_t first = std::max(last, number("select max(id) from result"));
  sql(fmt::format(
      "insert into result (id, name, workunitid, appid, batch, priority, server_state, random, xml_doc_in) "
      "select {0} + seq + 1, concat('w', {1} + seq div {2} + 1, '_', seq % {2}), {1} + seq div {2} + 1, {3}, "
      "{4}, {5}, "
      "2, crc32({0} + seq + 1) >> 1, '<result>\\n</result>\\n' from seq_0_to_{6}",
      first, last, batch.copies, batch.app, id, batch.priority, batch.jobs * batch.copies - 1));
  return id;
}

Process& Site::start_feeder(std::vector<std::string> flags, const std::string& program, Until until) {
  if (program.empty() && !has_programs_ && !fs::exists(folder_ / "cgi-bin/cgi"))
    flags.insert(flags.end(), {"--layout", "master"});
  flags.insert(flags.begin(),
               program.empty() ? FAIRFEED_BUILD "/fairfeed-boinc" : (folder_ / "bin" / program).string());
  feeder_.reset();
  const pid_t pid = feeder_
                        .emplace([&] {
                          fs::current_path(folder_ / "tmp_host");
                          become(flags, folder_ / "feeder.log");
                        })
                        .pid();

  const bool ready = eventually([&] { return !is_running(pid) || Slots::exist(key_, pid, until); });
  if (!ready || !is_running(pid)) throw std::runtime_error("the feeder did not start:\n" + log());
  return *feeder_;
}

int Site::stop_feeder() {
  feeder().send(SIGHUP);
  return feeder().wait();
}

std::string Site::log() const { return contents_of(folder_ / "feeder.log"); }

void Site::run_script(const fs::path& file) {
  std::string statement;
  for (const std::string& line : lines_of(contents_of(file))) {
    const std::string code = line.substr(0, line.find("--"));
    statement += code + '\n';
    if (code.find(';') != std::string::npos) sql(std::exchange(statement, ""));
  }
}

}  // namespace fairfeed::test
