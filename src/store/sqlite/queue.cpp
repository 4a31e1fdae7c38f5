#include "store/sqlite/queue.h"

#include <fcntl.h>

#include <algorithm>
#include <future>
#include <string>
#include <vector>

#include "os/descriptor.h"
#include "store/sqlite/driver.h"
#include "store/sqlite/schema.h"

namespace fairfeed::store::sqlite {
namespace {

Database open_checked(const std::string& path, Access access) {
  Database database = connect(path, access);
  check_schema(database, path, schema_steps());
  return database;
}

// Locking creates two files beside the database. If they cannot be created, this reads without locks.
Database open_to_copy(const std::string& path) try {
  return open_checked(path, Access::beside_writers);
} catch (const DatabaseError&) {
  return open_checked(path, Access::read_only);
}

}  // namespace

std::string file_in(const std::filesystem::path& folder) { return folder / "queue.db"; }

bool holds_a_queue(const std::filesystem::path& folder) {
  std::error_code unreadable;
  return std::filesystem::exists(file_in(folder), unreadable);
}

Database open_queue(const std::filesystem::path& folder) {
  const std::string path = file_in(folder);
  const bool is_new = !holds_a_queue(folder);
  if (is_new) {
    os::open_file(path, O_WRONLY | O_CREAT);  // private, as commands can hold secrets
  } else {
    open_checked(path, Access::read_only);
  }

  Database database = connect(path, Access::read_write);
  database.execute(R"sql(
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = OFF;
    PRAGMA cache_size = -32768;           -- KiB
    PRAGMA wal_autocheckpoint = 8192;     -- pages
    PRAGMA journal_size_limit = 67108864;
  )sql");
  migrate(database, schema_steps());
  if (is_new) os::sync_name(std::filesystem::canonical(folder));
  return database;
}

void prefetch_streams(const std::filesystem::path& folder) {
  constexpr std::int64_t streams_each = 4'000;
  const std::int64_t streams =
      connect(file_in(folder), Access::read_only).integer("SELECT max(id) FROM stream");
  const std::int64_t readers = std::min<std::int64_t>(streams / streams_each, 16);
  std::vector<std::future<void>> reading;
  reading.reserve(static_cast<std::size_t>(readers));
  for (std::int64_t reader = 0; reader < readers; ++reader) {
    reading.push_back(std::async(std::launch::async, [&, reader] {
      Database database = connect(file_in(folder), Access::read_only);
      database.execute("PRAGMA cache_size = 16");
      database("SELECT count(*) FROM busy_stream WHERE id BETWEEN $1 AND $2")
          .with(streams * reader / readers, streams * (reader + 1) / readers)
          .number();
      if (reader == 0) database.integer("SELECT sum(done) FROM tally");
    }));
  }
}

// NOLINTNEXTLINE(bugprone-easily-swappable-parameters): in the order of cp
void copy_queue(const std::filesystem::path& from, const std::filesystem::path& to) {
  open_to_copy(file_in(from)).prepare("VACUUM INTO $1").run(file_in(to));
}

}  // namespace fairfeed::store::sqlite
