// Three servers and three workers on one PostgreSQL, each on a host of its own, and the faults that befall
// them.
#pragma once

#include <array>

#include "support/network.h"
#include "support/postgres.h"

namespace fairfeed::test {

enum class Mishap : std::uint8_t {
  kill_leader,
  freeze_leader,
  restart_database,
  crash_database,
  cut_off_leader
};

/// Two workers are given the list of servers, and one the database. Each runs three payloads at once, by a
/// line of sh, in `folder`. That also has an admin's `token`, and each process's log.
class Fleet {
 public:
  Fleet(const Scratch& folder, const std::string& policy, const std::string& program,
        Postgres::Options options = {});

  [[nodiscard]] bool can_suffer(Mishap mishap) const {
    return mishap != Mishap::cut_off_leader || network_.is_real();
  }

  /// It is mended once each worker has finished some jobs in spite of it. False if they never do.
  bool suffer(Mishap mishap);

  /// False unless each worker finishes that many more.
  bool await_work(std::size_t jobs);

  /// With commas.
  [[nodiscard]] std::string servers() const;
  [[nodiscard]] Postgres& postgres() { return postgres_; }

 private:
  static constexpr std::size_t count = 3;

  void start(std::optional<Process>& process, std::size_t host, std::vector<std::string> command);
  void start_server(std::size_t index);
  std::size_t leader();

  const Scratch& folder_;
  Network network_{2 * count};
  Postgres postgres_;
  std::array<std::string, count> addresses_;
  std::array<std::optional<Process>, count> servers_;
  std::array<std::optional<Process>, count> workers_;
};

}  // namespace fairfeed::test
