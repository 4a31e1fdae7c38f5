// A MariaDB of one's own.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "boinc/database/connection.h"
#include "support/process.h"

namespace fairfeed::test {

/// It has no accounts, so it listens only on a socket in its private folder, which this process and its
/// children then take for "localhost"; and on a port of 127.0.0.1 if asked.
class Server {
 public:
  struct Options {
    bool port = false;
    bool to_be_killed = false;
    int cache_megabytes = 64;
  };

  Server(std::filesystem::path folder, Options options);

  /// With SIGKILL. What was committed is kept.
  void kill() { process_.reset(); }
  void start();

  [[nodiscard]] unsigned port() const { return port_; }

  /// Of the database "project".
  static boinc::Login login() { return {"localhost", 0, "project", "boincadm", ""}; }

 private:
  std::filesystem::path folder_;
  Options options_;
  unsigned port_ = 0;
  std::optional<Process> process_;
};

}  // namespace fairfeed::test
