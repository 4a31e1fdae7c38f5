// Who may change a queue in PostgreSQL: one process at a time, the one in its seat.
//
// The holder beats four times a second, and a seat that has been silent for `lease_lasts` by the database's
// clock may be taken. That raises the epoch. Each transaction that writes first locks the seat at its own
// epoch, so a holder that has been replaced can change nothing, whatever it or any clock believes.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>

#include "store/database.h"

namespace fairfeed::store::postgres {

inline constexpr std::chrono::milliseconds renew_every{250};
inline constexpr std::chrono::milliseconds lease_lasts{2'500};

/// Notified when a seat is given up.
inline constexpr const char* leader_channel = "fairfeed_seat";

/// The numbers are stored in queues, so they never change.
enum class Use : std::uint8_t { command = 0, run = 1, server = 2 };

struct Leader {
  [[nodiscard]] bool is_served() const { return is_held && use == Use::server; }

  [[nodiscard]] bool is_being_run() const { return is_held && use == Use::run; }

  std::int64_t epoch = 0;
  Use use = Use::command;  ///< of its holder, or of its last
  bool is_held = false;
  std::string holder;
};

Leader read_leader(Database& database);

/// The seat, from when it is taken until this is destroyed. A thread keeps up the beat.
class LeaderLease {
 public:
  /// Takes the seat from whoever `seen` shows in it, and takes over `database`, a connection to `url`. Null,
  /// with that left alone, if someone else is quicker.
  static std::unique_ptr<LeaderLease> take(const std::string& url, Database& database, const Leader& seen,
                                           Use use);

  LeaderLease(const LeaderLease&) = delete;
  LeaderLease& operator=(const LeaderLease&) = delete;
  ~LeaderLease();

  /// Its writes are fenced, and it stops waiting for the database once this is unsure.
  [[nodiscard]] Database& database() { return database_; }
  [[nodiscard]] std::int64_t epoch() const { return epoch_; }

  /// Whether it has beaten so lately that nobody can have taken the seat.
  [[nodiscard]] bool is_sure() const;

  /// Whether its connection is of no more use.
  [[nodiscard]] bool is_cut_off() const;

 private:
  using Clock = std::chrono::steady_clock;

  LeaderLease(const std::string& url, Database database, std::int64_t epoch, Clock::time_point taken);
  void keep_renewing(const std::string& url, const std::stop_token& stop);

  Database database_;
  std::int64_t epoch_;
  std::atomic<Clock::time_point> sure_until_;
  std::jthread renewer_;
};

/// This machine and process.
std::string own_name();

}  // namespace fairfeed::store::postgres
