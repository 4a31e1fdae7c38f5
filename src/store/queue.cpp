#include "store/queue.h"

#include "store/copy.h"
#include "store/postgres/driver.h"
#include "store/postgres/schema.h"
#include "store/run/run_journal.h"
#include "store/sqlite/queue.h"

namespace fairfeed::store {

bool is_url(std::string_view queue) {
  return queue.starts_with("postgresql://") || queue.starts_with("postgres://");
}

bool holds_a_queue(const std::string& queue) {
  if (!is_url(queue)) return sqlite::holds_a_queue(queue);
  Database database = postgres::connect(queue);
  return postgres::version_of(database) > 0;
}

Database open_queue(const std::string& queue) {
  if (!is_url(queue)) return sqlite::open_queue(queue);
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
    Transaction transaction{database};
    copy_tables(original, database, WithLogs::no);
    transaction.commit();
  }
  fold_run_journal(database);
  return database;
}

}  // namespace fairfeed::store
