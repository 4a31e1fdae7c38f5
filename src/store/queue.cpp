#include "store/queue.h"

#include <fmt/format.h>

#include "store/copy.h"
#include "store/deferred_writes.h"
#include "store/ids.h"
#include "store/logs.h"
#include "store/postgres/driver.h"
#include "store/postgres/schema.h"
#include "store/sqlite/queue.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::store {
namespace {

// Refuses logs with ids over `last_job`. New jobs would get those ids, and show other users' output.
void refuse_logs_after(const std::string& folder, std::int64_t last_job) {
  const auto refuse = [&](LogId log) {
    throw text::InputError(
        text::printable(fmt::format("{0}/logs has the output of job {1}, which {0}/queue.db has never had, "
                                    "so that file was emptied or replaced; "
                                    "put it back, or to go on without those jobs, move {0}/logs away",
                                    folder, static_cast<std::int64_t>(log.job))));
  };
  FileLogs{folder}.for_each(refuse, JobId{last_job});
}

Database open_folder(const std::string& folder) {
  std::error_code absent;
  if (std::filesystem::is_empty(sqlite::file_in(folder), absent) || absent) refuse_logs_after(folder, 0);
  Database database = sqlite::open_queue(folder);
  refuse_logs_after(folder, last_job_id(database));
  return database;
}

}  // namespace

bool is_url(std::string_view queue) {
  return queue.starts_with("postgresql://") || queue.starts_with("postgres://");
}

bool holds_a_queue(const std::string& queue) {
  if (!is_url(queue)) return sqlite::holds_a_queue(queue);
  Database database = postgres::connect(queue);
  return postgres::version_of(database) > 0;
}

Database open_queue(const std::string& queue) {
  if (!is_url(queue)) return open_folder(queue);
  Database database = postgres::connect(queue);
  postgres::migrate(database, postgres::schema_steps());
  return database;
}

Database open_scratch_queue(const std::filesystem::path& to, const std::string& from) {
  const bool copies = !from.empty() && holds_a_queue(from);
  if (copies && !is_url(from)) sqlite::copy_queue(from, to);
  Database database = sqlite::open_queue(to);
  database.execute("PRAGMA synchronous = OFF");
  if (copies && is_url(from)) {
    Database original = open_queue(from);
    ScopedTransaction transaction{database};
    copy_tables(original, database, WithLogs::no);
    transaction.commit();
  }
  for (const Mode mode : {Mode::run, Mode::shared}) apply_deferred_writes(database, mode);
  return database;
}

}  // namespace fairfeed::store
