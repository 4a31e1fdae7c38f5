#include "store/archive.h"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/core.h>

#include "os/descriptor.h"
#include "os/folder.h"
#include "store/copy.h"
#include "store/logs.h"
#include "store/postgres/driver.h"
#include "store/queue.h"
#include "store/sqlite/driver.h"
#include "store/sqlite/queue.h"
#include "store/sqlite/schema.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t log_part = 256'000;

// The files are read after the tables, so a log may be a little ahead of its job.
void take_in_logs(const FileLogs& files, Database& archive) {
  files.for_each([&](LogId log) {
    if (!archive("SELECT 1 FROM job WHERE id = $1").with(log.job).number()) return;
    const std::int64_t head = files.extent(log).head;
    std::int64_t size = 0;
    for (os::LogPart part; !(part = files.read(log, size, log_part)).bytes.empty();) {
      if (part.offset > size)  // the job is running, and what was copied of its end has been dropped since
        archive("DELETE FROM log WHERE job = $1 AND attempt = $2").post(log.job, -log.attempt);
      size = part.offset + std::ssize(part.bytes);
      archive("INSERT INTO log VALUES ($1, $2, $3, $4)")
          .post(log.job, part.offset < head ? log.attempt : -log.attempt, size, Blob{part.bytes});
    }
  });
}

void write_out_logs(Database& archive, const std::filesystem::path& folder) {
  std::filesystem::remove_all(folder / "logs");
  os::Folder made = os::Folder::at(folder / "logs");
  FileLogs files{folder};
  archive.scan("SELECT job, abs(attempt), bytes, up_to FROM log ORDER BY job, abs(attempt), up_to")
      .with()
      .each([&](const Statement& row) {
        const std::string_view bytes = row.text(2);
        files.append({row.as<JobId>(0), row.as<int>(1)}, row.integer(3) - std::ssize(bytes), bytes,
                     INT64_MAX);
      });
  if (::syncfs(os::open_file(made.path(), O_RDONLY).get()) != 0) os::throw_errno("cannot write the logs");
  made.keep();
}

void pulse_while_waiting(Database& database, const Pulse& pulse) {
  auto& keep_waiting = postgres::connection_of(database).keep_waiting;
  keep_waiting = [pulse, before = keep_waiting](std::chrono::milliseconds silence) {
    pulse();
    return before(silence);
  };
}

// Locks the table `job`, so that no application can call fairfeed.submit during the import.
void lock_out_applications(Database& queue) try {
  queue.execute("SET LOCAL lock_timeout = '2s'; LOCK TABLE job IN EXCLUSIVE MODE");
} catch (const DatabaseError& error) {
  if (error.kind() != DatabaseError::Kind::contended) throw;
  throw text::InputError(
      "fairfeed: an application is submitting to this queue; import into one that is not in use");
}

}  // namespace

std::filesystem::path archive_in(const std::filesystem::path& scratch) { return sqlite::file_in(scratch); }

std::int64_t make_archive(const std::string& queue, const std::filesystem::path& scratch,
                          const Pulse& pulse) {
  Database archive = open_scratch_queue(scratch, is_url(queue) ? "" : queue);
  archive.execute("PRAGMA journal_mode = OFF");
  ScopedTransaction transaction{archive};
  if (is_url(queue)) {
    Database original = open_queue(queue);
    pulse_while_waiting(original, pulse);
    copy_tables(original, archive, WithLogs::yes, pulse);
  } else {
    take_in_logs(FileLogs{queue}, archive);
  }
  transaction.commit();
  return count_jobs(archive);
}

std::pair<std::int64_t, sqlite::Salvaged> salvage_archive(const std::string& queue,
                                                          const std::filesystem::path& scratch,
                                                          const Pulse& pulse) {
  sqlite::Salvaged salvaged = sqlite::salvage_queue(queue, scratch, pulse);
  Database archive = sqlite::connect(archive_in(scratch));
  ScopedTransaction transaction{archive};
  take_in_logs(FileLogs{queue}, archive);
  transaction.commit();
  return {count_jobs(archive), std::move(salvaged)};
}

Database open_archive(const std::filesystem::path& scratch, const std::string& name) {
  const auto refuse = [&](std::string_view cause) {
    throw text::InputError(text::printable(fmt::format("{}: {}", name, cause)));
  };
  constexpr std::string_view unsound =
      "this is not a whole file from `fairfeed export`; it may be damaged or cut short";
  try {
    Database archive = sqlite::connect(archive_in(scratch));
    const auto size = static_cast<std::int64_t>(std::filesystem::file_size(archive_in(scratch)));
    if (archive.integer("PRAGMA application_id") != sqlite::application_id ||
        archive.integer("PRAGMA page_count") * archive.integer("PRAGMA page_size") != size ||
        archive.integer("SELECT quick_check = 'ok' FROM pragma_quick_check") == 0)
      refuse(unsound);
    sqlite::check_schema(archive, name, sqlite::schema_steps());
    sqlite::migrate(archive, sqlite::schema_steps());
    return archive;
  } catch (const DatabaseError& error) {
    if (error.kind() == DatabaseError::Kind::damaged) refuse(unsound);
    throw;
  }
}

std::int64_t count_jobs(Database& queue) { return queue.integer("SELECT count(*) FROM job"); }

bool restore_archive(Database& archive, Database& queue, const std::string& name, const Pulse& pulse) {
  ScopedTransaction transaction{queue};
  if (is_url(name)) {
    pulse_while_waiting(queue, pulse);
    lock_out_applications(queue);
  }
  if (queue.integer("SELECT 1 FROM job UNION ALL SELECT 1 FROM token LIMIT 1") != 0) return false;
  copy_tables(archive, queue, is_url(name) ? WithLogs::yes : WithLogs::no, pulse);
  if (!is_url(name)) write_out_logs(archive, name);
  transaction.commit();
  return true;
}

}  // namespace fairfeed::store
