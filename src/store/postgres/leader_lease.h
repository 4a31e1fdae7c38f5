// The leader lease, which lets one process at a time change a queue in PostgreSQL. In SQL the lease is the
// one row of the table `seat`, and the time of its last renewal is in the sequence `beat`.
//
// The holder renews the lease every 250 ms. Once it has gone unrenewed for `lease_lasts` by the database's
// clock, another process may take it over, which raises its epoch. Every write transaction first locks the
// row and checks the epoch, so a replaced holder can change nothing, whatever any clock says.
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

/// This channel is notified when the lease is released.
inline constexpr const char* leader_channel = "fairfeed_seat";

/// What the holder uses the lease for. The numbers are stored in queues, so they never change.
enum class Use : std::uint8_t { command = 0, run = 1, server = 2 };

struct Leader {
  [[nodiscard]] bool is_served() const { return is_held && use == Use::server; }

  [[nodiscard]] bool is_being_run() const { return is_held && use == Use::run; }

  std::int64_t epoch = 0;
  Use use = Use::command;  ///< of the current holder, or else of the last one
  bool is_held = false;
  std::string holder;
};

Leader read_leader(Database& database);

/// Holds the lease until it is destroyed. A background thread renews it.
class LeaderLease {
 public:
  /// Takes the lease from the holder that `seen` shows, and moves from `database`, a connection to `url`.
  /// Returns null, and leaves `database` alone, if another process takes the lease first.
  static std::unique_ptr<LeaderLease> take(const std::string& url, Database& database, const Leader& seen,
                                           Use use);

  LeaderLease(const LeaderLease&) = delete;
  LeaderLease& operator=(const LeaderLease&) = delete;
  ~LeaderLease();

  /// Returns the connection. Its writes are fenced by epoch, and it gives up waiting once `is_sure` is false.
  [[nodiscard]] Database& database() { return database_; }
  [[nodiscard]] std::int64_t epoch() const { return epoch_; }

  /// Returns whether the lease was renewed so recently that nobody can have taken it over.
  [[nodiscard]] bool is_sure() const;

  /// Returns whether the connection to the database is lost.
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

/// Returns this process's name as a lease holder: the host name and the process id.
std::string own_name();

}  // namespace fairfeed::store::postgres
