#include "site/server.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "os/descriptor.h"
#include "support/scratch.h"

namespace fairfeed::test {

Server::Server(std::filesystem::path folder, Options options)
    : folder_(std::move(folder)), options_(options), port_(options.port ? free_port() : 0) {
  std::filesystem::create_directories(folder_ / "data" / login().name);
  ::setenv("MYSQL_UNIX_PORT", (folder_ / "socket").c_str(), 1);  // NOLINT(concurrency-mt-unsafe): one thread
  start();
  if (!options.to_be_killed) return;

  // InnoDB cannot recover files that were never shut down in good order.
  process_.value().send(SIGTERM);
  process_.value().wait();
  start();
}

// A commit is written but not synced, as BOINC's sites commonly have it, and that outlasts a kill.
void Server::start() {
  const std::string at = folder_.string();
  std::vector<std::string> command{"/usr/sbin/mariadbd",
                                   "--no-defaults",
                                   "--datadir=" + at + "/data",
                                   "--socket=" + at + "/socket",
                                   "--tmpdir=" + at,
                                   "--secure-file-priv=" + at,
                                   "--skip-grant-tables",
                                   "--sql-mode=",
                                   "--innodb-flush-log-at-trx-commit=2",
                                   fmt::format("--innodb-buffer-pool-size={}M", options_.cache_megabytes),
                                   fmt::format("--innodb-log-file-size={}M", options_.cache_megabytes / 4),
                                   "--bind-address=127.0.0.1",
                                   options_.port ? fmt::format("--port={}", port_) : "--skip-networking"};
  if (::geteuid() == 0) command.emplace_back("--user=root");
  process_.emplace([&] { become(command, folder_ / "log"); });

  boinc::Log quiet{0};
  const bool up = eventually([&] {
    try {
      boinc::Connection{login(), quiet}.query("select 1");
      return true;
    } catch (const boinc::DatabaseError&) {
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
      return !is_running(process_->pid());
    }
  });
  if (!up || !is_running(process_->pid()))
    throw std::runtime_error("MariaDB did not start:\n" + contents_of(folder_ / "log"));
}

}  // namespace fairfeed::test
