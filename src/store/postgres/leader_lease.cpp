#include "store/postgres/leader_lease.h"

#include <unistd.h>

#include <array>
#include <condition_variable>
#include <mutex>
#include <optional>

#include <fmt/core.h>

#include "os/host.h"
#include "store/postgres/driver.h"
#include "text/display.h"

namespace fairfeed::store::postgres {
namespace {

using namespace std::chrono_literals;

constexpr auto sure_for = lease_lasts - 2 * renew_every;

// Takes over the lease by raising its epoch. Returns false if the epoch has changed since `seen`.
bool raise_epoch(Database& database, const Leader& seen, Use use) {
  ScopedTransaction transaction{database};
  database.execute("SET LOCAL lock_timeout = 200");
  const bool taken = database(R"sql(
    UPDATE seat SET epoch = epoch + 1, use = $1, is_held = true, holder = $2 WHERE epoch = $3
    RETURNING setval('beat', (extract(epoch FROM clock_timestamp()) * 1000)::bigint))sql")
                         .with(use, own_name(), seen.epoch)
                         .number()
                         .has_value();
  transaction.commit();
  return taken;
}

// Ends the sessions of a holder that froze or was cut off in a transaction, and so still holds row locks.
void end_sessions_in(Database& database, const Leader& seen) {
  database(R"sql(
    SELECT count(pg_terminate_backend(pid)) FROM pg_locks
    WHERE relation = 'seat'::regclass AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND mode IN ('RowShareLock', 'RowExclusiveLock') AND granted AND pid != pg_backend_pid()
      AND cardinality(pg_blocking_pids(pid)) = 0 AND (SELECT epoch FROM seat) = $1)sql")
      .with(seen.epoch)
      .number();
}

// Losing a renewal in a crash does no harm, so this commits without waiting for the disk.
bool renew(Database& database, std::int64_t epoch) {
  return database(R"sql(
    SELECT setval('beat', (extract(epoch FROM clock_timestamp()) * 1000)::bigint), set_config('synchronous_commit', 'off', true)
    FROM seat WHERE epoch = $1)sql")
      .with(epoch)
      .number()
      .has_value();
}

}  // namespace

std::string own_name() { return fmt::format("{}-{}", text::printable(os::host_name()), ::getpid()); }

Leader read_leader(Database& database) {
  Leader leader;
  database(R"sql(
    SELECT epoch, use, is_held AND abs(extract(epoch FROM clock_timestamp()) * 1000 - last_value) < $1, holder
    FROM seat, beat)sql")
      .with(lease_lasts.count())
      .first([&](const Statement& row) {
        leader = {row.integer(0), row.as<Use>(1), row.as<bool>(2), std::string{row.text(3)}};
      });
  return leader;
}

std::unique_ptr<LeaderLease> LeaderLease::take(const std::string& url, Database& database, const Leader& seen,
                                               Use use) {
  for (int tries = 0; tries < 3; ++tries) {
    try {
      const Clock::time_point asked = Clock::now();
      if (!raise_epoch(database, seen, use)) break;
      return std::unique_ptr<LeaderLease>{new LeaderLease{url, std::move(database), seen.epoch + 1, asked}};
    } catch (const DatabaseError& error) {
      if (error.kind() != DatabaseError::Kind::contended) throw;
      if (!read_leader(database).is_held || seen.is_held) end_sessions_in(database, seen);
    }
  }
  return nullptr;
}

LeaderLease::LeaderLease(const std::string& url, Database database, std::int64_t epoch,
                         Clock::time_point taken)
    : database_(std::move(database)),
      epoch_(epoch),
      sure_until_(taken + sure_for),
      renewer_([this, url](const std::stop_token& stop) { keep_renewing(url, stop); }) {
  guard_writes(database_, "SELECT keep_seat($1)", epoch);
  connection_of(database_).keep_waiting = [this](std::chrono::milliseconds silence) {
    return is_sure() || silence < 500ms;
  };
}

// If releasing the lease fails, it expires by itself.
LeaderLease::~LeaderLease() {
  try {
    renewer_ = {};
    database_.roll_back();
    connection_of(database_).keep_waiting = [](std::chrono::milliseconds silence) { return silence < 1s; };
    database_(
        "UPDATE seat SET epoch = epoch + 1, is_held = false WHERE epoch = $1 RETURNING pg_notify($2, '')")
        .with(epoch_, leader_channel)
        .step();
  } catch (const std::exception&) {
    return;
  }
}

bool LeaderLease::is_sure() const { return Clock::now() < sure_until_.load(); }
bool LeaderLease::is_cut_off() const { return connection_of(database_).is_lost(); }

// Renewals use their own connection, as the main one may be busy for seconds. It opens at the first renewal.
void LeaderLease::keep_renewing(const std::string& url, const std::stop_token& stop) {
  std::optional<Database> own;
  std::mutex mutex;
  std::condition_variable_any rest;
  for (std::unique_lock lock{mutex};
       !rest.wait_for(lock, stop, renew_every, [&] { return stop.stop_requested(); });) {
    try {
      if (!own) {
        own = connect(url);
        connection_of(*own).keep_waiting = [&](std::chrono::milliseconds silence) {
          return silence < sure_for && !stop.stop_requested();
        };
      }
      const Clock::time_point asked = Clock::now();
      sure_until_ = renew(*own, epoch_) ? asked + sure_for : Clock::time_point{};
    } catch (const std::exception&) {
      own.reset();
    }
  }
}

}  // namespace fairfeed::store::postgres
