#include "support/postgres.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <stdexcept>
#include <thread>

#include "os/descriptor.h"
#include "os/file_lock.h"

namespace fairfeed::test {
namespace {

constexpr uid_t nobody = 65'534;

// Debian keeps the server's programs off the PATH.
std::string postgres_program(const std::string& name) {
  std::filesystem::path newest = "/usr";
  std::error_code absent;
  for (const auto& version : std::filesystem::directory_iterator{"/usr/lib/postgresql", absent}) {
    if (std::filesystem::exists(version.path() / "bin/initdb")) newest = std::max(newest, version.path());
  }
  return newest / "bin" / name;
}

std::string url_at(const std::string& role, const std::string& host, unsigned port,
                   const std::string& database) {
  return "postgresql://" + role + ":s3cr%40t@" + host + ":" + std::to_string(port) + "/" + database;
}

}  // namespace

Postgres::Postgres(Options options) : options_(std::move(options)) {
  if (::geteuid() == 0 && ::chown(folder_.path().c_str(), nobody, nobody) != 0)
    os::throw_errno("cannot give away a folder");
  const std::filesystem::path pristine = pristine_data();
  if (Process{[&] {
        become({"/bin/cp", "-a", pristine, folder_.path() / "data"}, folder_.path() / "copy.log");
      }}.wait() != 0)
    throw std::runtime_error("cannot copy a database:\n" + folder_.read("copy.log"));
  start();
}

// Making a cluster takes far longer than copying one, so the first test to need it leaves one for the others.
std::filesystem::path Postgres::pristine_data() {
  const std::string login = std::string{" LOGIN PASSWORD '"} + password + "';\n";
  const std::string script =
      "CREATE ROLE team" + login + "CREATE ROLE app" + login + "CREATE DATABASE jobs OWNER team";
  const std::string access = "local all postgres trust\nhost all all samenet scram-sha-256\n";
  const std::string initdb = postgres_program("initdb");
  const std::size_t recipe = std::hash<std::string>{}(initdb + script + access + std::to_string(::geteuid()));
  std::filesystem::path kept = FAIRFEED_BUILD "/postgres-" + std::to_string(recipe);
  os::FileLock lock{os::open_file(FAIRFEED_BUILD, O_RDONLY | O_DIRECTORY)};
  lock.lock();
  if (std::filesystem::exists(kept)) return kept;

  const auto run = [&](const std::function<void()>& work) {
    if (Process{work}.wait() != 0)
      throw std::runtime_error("cannot make a database:\n" + folder_.read("log") + folder_.read("copy.log"));
  };
  run([&] {
    become_owner_of({initdb, "-D", "data", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"},
                    "log");
  });
  folder_.write("data/pg_hba.conf", access);
  start();
  if (!try_sql(script, "postgres")) throw std::runtime_error(folder_.read("printed"));
  stop(SIGINT);
  const std::string partial = kept.string() + ".partial";
  std::filesystem::remove_all(partial);
  run([&] { become({"/bin/mv", folder_.path() / "data", partial}, folder_.path() / "copy.log"); });
  std::filesystem::rename(partial, kept);
  return kept;
}

Postgres::~Postgres() {
  try {
    if (server_) stop(SIGQUIT);
  } catch (const std::exception&) {
    // It has ended already.
  }
}

void Postgres::stop(int signal) {
  server_.value().send(signal);
  server_.value().wait();
  server_.reset();
}

void Postgres::start() {
  std::vector<std::string> command{
      postgres_program("postgres"), "-D", "data", "-k", folder_.path(), "-h", options_.host, "-p",
      std::to_string(port_)};
  for (const std::string& setting : options_.settings) command.push_back("--" + setting);
  const pid_t pid = server_.emplace([&] { become_owner_of(command, "log"); }).pid();
  eventually([&] {
    return folder_.read("data/postmaster.pid").find("\nready") != std::string::npos || !is_running(pid);
  });
  if (!try_sql("SELECT 1", "postgres"))
    throw std::runtime_error("PostgreSQL did not start:\n" + folder_.read("log"));
}

std::string Postgres::url(const std::string& role, const std::string& database) const {
  return url_at(role, options_.host, port_, database);
}

std::string Postgres::pooled_url(const std::string& mode, const std::string& settings) {
  const unsigned port = free_port();
  folder_.write("users", std::string{"\"team\" \""} + password + "\"\n");
  folder_.write("pooler.ini",
                "[databases]\njobs = host=" + options_.host + " port=" + std::to_string(port_) +
                    "\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = " + std::to_string(port) +
                    "\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = " + mode +
                    "\n" + settings);
  for (const char* file : {"users", "pooler.ini"})
    std::filesystem::permissions(folder_.path() / file, std::filesystem::perms::others_read,
                                 std::filesystem::perm_options::add);
  const pid_t pid =
      pooler_.emplace([&] {
               become_owner_of({"/usr/sbin/pgbouncer", "pooler.ini"}, "pooler.log");
             })
          .pid();
  eventually(
      [&] { return folder_.read("pooler.log").find("process up") != std::string::npos || !is_running(pid); });
  if (!is_running(pid)) throw std::runtime_error("PgBouncer did not start:\n" + folder_.read("pooler.log"));
  return url_at("team", "127.0.0.1", port, "jobs");
}

std::string Postgres::sql(const std::string& script) {
  if (!try_sql(script, "jobs")) throw std::runtime_error(folder_.read("printed"));
  const std::string printed = folder_.read("printed");
  return printed.substr(0, printed.find_last_not_of('\n') + 1);
}

bool Postgres::try_sql(const std::string& script, const std::string& database) {
  folder_.write("script", script);
  folder_.write("printed", "");
  return Process{[&] {
           become({postgres_program("psql"), "-XAqt", "-vON_ERROR_STOP=1", "-h", folder_.path(), "-p",
                   std::to_string(port_), "-U", "postgres", "-f", folder_.path() / "script", database},
                  folder_.path() / "printed");
         }}.wait() == 0;
}

// Neither server runs as root.
void Postgres::become_owner_of(std::vector<std::string> command, const std::string& log) const {
  std::filesystem::current_path(folder_.path());
  if (::geteuid() == 0 && (::setgroups(0, nullptr) != 0 || ::setgid(nobody) != 0 || ::setuid(nobody) != 0))
    os::throw_errno("cannot become nobody");
  ::prctl(PR_SET_PDEATHSIG, SIGQUIT);
  become(std::move(command), log);
}

}  // namespace fairfeed::test
