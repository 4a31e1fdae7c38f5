// Who may change a queue in PostgreSQL: one process at a time, the one in its seat.
//
// The holder beats four times a second, and a seat that has been silent for `vacant_after` by the database's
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

inline constexpr std::chrono::milliseconds beat_every{250};
inline constexpr std::chrono::milliseconds vacant_after{2'500};

/// Notified when a seat is given up.
inline constexpr const char* seat_channel = "fairfeed_seat";

/// The numbers are stored in queues, so they never change.
enum class Use : std::uint8_t { command = 0, run = 1, server = 2 };

struct Seat {
  [[nodiscard]] bool is_served() const { return is_held && use == Use::server; }

  std::int64_t epoch = 0;
  Use use = Use::command;  ///< of its holder, or of its last
  bool is_held = false;
  std::string holder;
};

Seat look_at_seat(Database& database);

/// The seat, from when it is taken until this is destroyed. A thread keeps up the beat.
class Tenure {
 public:
  /// Takes the seat from whoever `seen` shows in it, and takes over `database`, a connection to `url`. Null,
  /// with that left alone, if someone else is quicker.
  static std::unique_ptr<Tenure> take(const std::string& url, Database& database, const Seat& seen, Use use);

  Tenure(const Tenure&) = delete;
  Tenure& operator=(const Tenure&) = delete;
  ~Tenure();

  /// Its writes are fenced, and it stops waiting for the database once this is unsure.
  [[nodiscard]] Database& database() { return database_; }
  [[nodiscard]] std::int64_t epoch() const { return epoch_; }

  /// Whether it has beaten so lately that nobody can have taken the seat.
  [[nodiscard]] bool is_sure() const;

  /// Whether its connection is of no more use.
  [[nodiscard]] bool is_cut_off() const;

 private:
  using Clock = std::chrono::steady_clock;

  Tenure(const std::string& url, Database database, std::int64_t epoch, Clock::time_point taken);
  void keep_beating(const std::string& url, const std::stop_token& stop);

  Database database_;
  std::int64_t epoch_;
  std::atomic<Clock::time_point> sure_until_;
  std::jthread heart_;
};

/// This machine and process.
std::string own_name();

}  // namespace fairfeed::store::postgres
