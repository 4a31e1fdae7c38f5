// A PostgreSQL of one's own, and a PgBouncer in front of it.
#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "support/process.h"
#include "support/scratch.h"

namespace fairfeed::test {

/// The database `jobs` belongs to the role `team`, which is no superuser. The role `app` may connect to it,
/// and has no other right. Both need the password.
class Postgres {
 public:
  static constexpr const char* password = "s3cr@t";

  struct Options {
    std::string host = "127.0.0.1";
    std::vector<std::string> settings{"fsync=off", "shared_buffers=32MB"};
  };

  Postgres() : Postgres(Options{}) {}
  explicit Postgres(Options options);
  Postgres(const Postgres&) = delete;
  Postgres& operator=(const Postgres&) = delete;
  ~Postgres();

  /// SIGINT is a fast shutdown, and SIGQUIT is like a crash.
  void stop(int signal);
  void start();

  [[nodiscard]] std::string url(const std::string& role = "team", const std::string& database = "jobs") const;

  /// Starts a PgBouncer with that `pool_mode` and those lines of its file, and returns the URL of `jobs`
  /// through it.
  std::string pooled_url(const std::string& mode, const std::string& settings = "");

  /// What psql prints of it, run in `jobs` by the superuser. Throws if it fails.
  std::string sql(const std::string& script);

  [[nodiscard]] unsigned port() const { return port_; }

 private:
  std::filesystem::path pristine_data();
  bool try_sql(const std::string& script, const std::string& database);
  [[noreturn]] void become_owner_of(std::vector<std::string> command, const std::string& log) const;

  Options options_;
  unsigned port_ = free_port();
  Scratch folder_;
  std::optional<Process> server_;
  std::optional<Process> pooler_;
};

}  // namespace fairfeed::test
