#include "store/sqlite/salvage.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include "core/limits.h"
#include "store/deferred_writes.h"
#include "store/ids.h"
#include "store/logs.h"
#include "store/sqlite/driver.h"
#include "store/sqlite/queue.h"
#include "store/sqlite/schema.h"
#include "store/tables.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::store::sqlite {
namespace {

// Copies the readable rows of one table. It uses SQLite's C API directly, which can copy a value of any type.
class TableRescue {
 public:
  // NOLINTNEXTLINE(bugprone-easily-swappable-parameters): in the order of cp
  TableRescue(Database& from, Database& to, std::string name, const Pulse& pulse)
      : from_(from), to_(to), name_(std::move(name)), pulse_(pulse) {
    std::string places;
    to.prepare("SELECT name, type, pk FROM pragma_table_info($1)")
        .with(name_)
        .each([&](const Statement& row) {
          places += places.empty() ? "?" : ", ?";
          if (row.integer(2) != 1) return;
          key_ = row.text(0);
          is_numbered_ = row.text(1) == "INTEGER";
        });
    insert_ = prepared(to, fmt::format("INSERT OR IGNORE INTO {} VALUES ({})", name_, places));
  }

  /// Copies the table, and returns whether every row could be read.
  bool run() {
    if (copy(fmt::format("ORDER BY {}", key_))) return true;
    std::int64_t last_read = std::min(last_key_, limits::max_whole);
    copy(fmt::format("ORDER BY {} DESC", key_));
    // There may be good pages between two bad ones. This skips ahead in growing steps, and reads in both
    // directions from each key that it lands on.
    for (std::int64_t at = last_read + 1; is_numbered_ && at < limits::max_whole;
         at += 1 + (at - last_read) / 8) {
      copy(fmt::format("WHERE {0} BETWEEN {1} AND {2} ORDER BY {0} DESC", key_, last_read, at));
      last_key_ = last_read;
      if (copy(fmt::format("WHERE {0} >= {1} ORDER BY {0}", key_, at))) break;
      last_read = std::clamp(last_key_, last_read, limits::max_whole);
      at = std::max(at, last_read);
    }
    return false;
  }

 private:
  using Raw = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  static Raw prepared(Database& database, const std::string& sql) {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(handle_of(database), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK)
      throw DatabaseError(sqlite3_errmsg(handle_of(database)));
    return {statement, sqlite3_finalize};
  }

  // Copies the rows that `clauses` select. Returns false if an error stopped the read.
  bool copy(const std::string& clauses) {
    const Raw select = prepared(from_, fmt::format("SELECT {}, * FROM {} {}", key_, name_, clauses));
    int code = 0;
    while ((code = sqlite3_step(select.get())) == SQLITE_ROW) {
      for (int column = 1; column < sqlite3_column_count(select.get()); ++column)
        sqlite3_bind_value(insert_.get(), column, sqlite3_column_value(select.get(), column));
      sqlite3_step(insert_.get());
      const int stored = sqlite3_reset(insert_.get());
      if (stored != SQLITE_OK && stored != SQLITE_MISMATCH)
        throw DatabaseError(sqlite3_errmsg(handle_of(to_)));
      last_key_ = std::max<std::int64_t>(sqlite3_column_int64(select.get(), 0), 0);
      if (++rows_ % 1'000 == 0) pulse_();
    }
    return code == SQLITE_DONE;
  }

  Database& from_;
  Database& to_;
  std::string name_;
  const Pulse& pulse_;
  std::string key_;  // the first column of its primary key
  bool is_numbered_ = false;
  Raw insert_{nullptr, sqlite3_finalize};
  std::int64_t last_key_ = 0;
  std::size_t rows_ = 0;
};

std::set<std::string> rescue_tables(Database& from, Database& to, const Pulse& pulse) {
  std::vector<std::string> tables;
  to.prepare("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
      .with()
      .each([&](const Statement& row) { tables.emplace_back(row.text(0)); });
  std::set<std::string> damaged;
  ScopedTransaction transaction{to};
  from.begin_reading();
  for (const std::string& table : tables) {
    if (!TableRescue{from, to, table, pulse}.run()) damaged.insert(table);
  }
  transaction.commit();
  return damaged;
}

// Deletes uncommitted uploads and references to lost jobs, and lists the jobs with no state in `adrift`.
constexpr const char* remove_loose_ends = R"sql(
  DELETE FROM job WHERE id IN (
    SELECT job.id FROM staged JOIN job ON job.id BETWEEN first AND last
    WHERE upload NOT IN (SELECT id FROM upload WHERE state = 1));
  DELETE FROM attempt WHERE job NOT IN (SELECT id FROM job);
  DELETE FROM waiting WHERE job NOT IN (SELECT id FROM job);
  DELETE FROM waiting WHERE job IN (SELECT job FROM attempt WHERE verdict > 0);  -- the journal had their starts
  DELETE FROM held WHERE job NOT IN (SELECT id FROM job);
  DELETE FROM arrival WHERE job NOT IN (SELECT id FROM job);
  DELETE FROM claim WHERE job NOT IN (SELECT id FROM job);
  INSERT OR IGNORE INTO claim SELECT job.id, 0, 0, 0 FROM staged JOIN job ON job.id BETWEEN first AND last;
  DELETE FROM staged;
  DELETE FROM upload;
  DELETE FROM news;
  DELETE FROM journal WHERE book = 'claim';
  DELETE FROM setting WHERE name IN ('tallied', 'grouping');  -- so the counts and the streams are made afresh
  INSERT OR IGNORE INTO setting
    SELECT 'grouping_number', (SELECT coalesce(max(grouping), 0) FROM stream) FROM job WHERE submitter IS NOT NULL LIMIT 1;
  CREATE TEMP TABLE adrift AS
    SELECT id, id IN (SELECT job FROM claim) AS was_unfinished,
           max(coalesce((SELECT max(number) FROM attempt WHERE attempt.job = id), 0),
               coalesce((SELECT attempts FROM claim WHERE claim.job = id), 0)) AS attempts
    FROM job WHERE id NOT IN (SELECT job FROM waiting UNION ALL SELECT job FROM held UNION ALL SELECT job FROM arrival
                              UNION ALL SELECT job FROM attempt WHERE verdict > 0);
  DELETE FROM claim;
)sql";

// Queues or holds again the jobs that were left with no state.
constexpr const char* requeue_adrift = R"sql(
  INSERT INTO held
    SELECT id, coalesce(json_extract(details, '$.at_us'), 0), 0, attempts, 0, 0, stream FROM adrift JOIN job USING (id)
    WHERE coalesce(submitter, details) IS NOT NULL;
  INSERT INTO waiting
    SELECT stream, -priority, sort, id, cost, estimate_us, attempts, 0, 0, 0, 0, 0 FROM adrift JOIN job USING (id)
    WHERE coalesce(submitter, details) IS NULL;
  INSERT OR IGNORE INTO stream (id, keys) SELECT DISTINCT stream, json_array('lost', '' || stream) FROM waiting;
  DELETE FROM dependency;
  INSERT OR IGNORE INTO dependency
    SELECT other.value, held.job FROM held JOIN job ON job.id = held.job, json_each(details, '$.after') AS other
    WHERE held.attempts = 0 AND NOT EXISTS (SELECT 1 FROM attempt WHERE attempt.job = other.value AND verdict = 1);
)sql";

constexpr const char* settle_dependencies = R"sql(
  UPDATE barrier SET state = 1, is_due = 1, passed = 0, worst = 4, running = 0;
  DELETE FROM casualty WHERE job < 0;
  DELETE FROM dependency
    WHERE after NOT IN (SELECT id FROM job UNION ALL SELECT id FROM barrier) OR job NOT IN (SELECT job FROM held);
  UPDATE held SET blockers = 0;
  UPDATE held SET blockers = counts.count FROM (SELECT job, count(*) AS count FROM dependency GROUP BY job) AS counts
    WHERE counts.job = held.job;
  DELETE FROM ended;
  INSERT INTO ended SELECT job FROM attempt WHERE verdict > 0 AND job IN (SELECT after FROM dependency) GROUP BY job;
)sql";

// Makes the live keys afresh from the unfinished jobs. Each parked job then asks for its turn again.
constexpr const char* settle_live_keys = R"sql(
  DELETE FROM result WHERE job NOT IN (SELECT id FROM job) OR job IN (SELECT job FROM waiting UNION ALL SELECT job FROM held);
  DELETE FROM live_key;
  INSERT OR IGNORE INTO live_key
    SELECT job.id, iif(member.key = 'sequence', '', submitter), user, member.value, iif(is_holder OR member.key = 'unique_key', 0, job.id)
    FROM (SELECT job AS live, 1 AS is_holder FROM waiting UNION ALL SELECT job, attempts > 0 FROM held
          UNION ALL SELECT job, 0 FROM arrival)
      JOIN job ON job.id = live, json_each(nullif(details, '')) AS member
    WHERE member.key IN ('unique_key', 'sequence');
  UPDATE live_key SET place = job WHERE job IN (SELECT job FROM arrival);
  UPDATE held SET until_us = 0 WHERE until_us = 1 << 62;
)sql";

// Fails the jobs that the query `jobs` returns, as ids and attempt counts. Returns how many there were.
std::int64_t mark_failed(Database& queue, std::string_view jobs, std::string_view reason) {
  return queue
      .prepare(fmt::format(R"sql(
        WITH marked (job, attempts) AS ({})
        INSERT OR REPLACE INTO attempt SELECT job, attempts + 1, 2, 5, 0, NULL, 0, $1, $2, NULL, NULL FROM marked)sql",
                           jobs))
      .run(job::wall_now(), reason);
}

// Records the highest id mentioned anywhere, so that the ids of lost jobs are not given out again. Returns
// how many jobs are known to be lost.
std::int64_t account_for_lost_jobs(Tables& tables, const std::filesystem::path& from) {
  Database& queue = tables.transaction.database();
  constexpr std::string_view mentioned =
      "(SELECT job FROM waiting UNION SELECT job FROM held UNION SELECT job FROM attempt UNION SELECT job "
      "FROM claim)";
  std::int64_t last = std::max({last_job_id(queue), tables.tallies.total().jobs(),
                                queue.integer(fmt::format("SELECT max(job) FROM {}", mentioned))});
  FileLogs{from}.for_each([&](LogId log) { last = std::max(last, static_cast<std::int64_t>(log.job)); },
                          JobId{last});
  note_last_job(queue, last);
  return queue.integer(
      fmt::format("SELECT count(*) FROM {} WHERE job NOT IN (SELECT id FROM job)", mentioned));
}

// Gives each job exactly one state. A job that may have ended is failed, so it reruns only if it is retried.
void mend(Database& queue, const std::filesystem::path& from, Salvaged& salvaged) {
  const std::set<std::string>& damaged = salvaged.damaged;
  if (damaged.contains("journal")) queue.execute("DELETE FROM journal");
  if (damaged.contains("event"))
    queue.execute("DELETE FROM event WHERE last < (SELECT max(last) FROM event)");
  Tables tables{queue, Mode::shared};
  Transaction& transaction = tables.transaction;
  transaction.begin();
  for (const Claim& claim : tables.claims.all())
    queue("INSERT OR REPLACE INTO claim VALUES ($1, $2, 0, 0)").run(claim.job, claim.tries.attempts);
  salvaged.lost = account_for_lost_jobs(tables, from);
  tables.tallies.fold_up_to(INT64_MAX);  // or the commit might bring back the setting that is deleted next
  queue.execute(remove_loose_ends);

  std::int64_t& failed = salvaged.failed;
  if (damaged.contains("attempt")) {
    failed +=
        mark_failed(queue, "SELECT id, attempts FROM adrift WHERE NOT was_unfinished",
                    "how it ended was lost when the queue's file was damaged; retry it to run it again");
    queue.execute("DELETE FROM adrift WHERE NOT was_unfinished");
  }
  queue.execute(requeue_adrift);
  if (damaged.contains("job") || damaged.contains("barrier")) {
    failed += mark_failed(queue,
                          "SELECT DISTINCT job, 0 FROM dependency WHERE after NOT IN (SELECT id FROM job "
                          "UNION ALL SELECT id FROM barrier)",
                          "a job that it comes after was lost when the queue's file was damaged");
    queue.execute("DELETE FROM held WHERE job IN (SELECT job FROM attempt WHERE verdict > 0)");
  }
  queue.execute(settle_dependencies);
  queue.execute(settle_live_keys);
  transaction.commit();
}

// With `writable_schema`, SQLite reads a file that is cut short.
Database open_damaged(const std::string& path) try {
  Database database = connect(path, Access::read_only);
  database.execute(
      "PRAGMA writable_schema = ON; PRAGMA cell_size_check = ON; SELECT count(sql) FROM sqlite_master");
  check_schema(database, path, schema_steps());
  return database;
} catch (const DatabaseError& error) {
  if (error.kind() != DatabaseError::Kind::damaged) throw;
  throw text::InputError(
      text::printable(path) +
      ": its header or its list of tables is damaged, so nothing can be salvaged; import an earlier "
      "export, or try `.recover` in the sqlite3 program");
}

}  // namespace

// NOLINTNEXTLINE(bugprone-easily-swappable-parameters): in the order of cp
Salvaged salvage_queue(const std::filesystem::path& from, const std::filesystem::path& to,
                       const Pulse& pulse) {
  Database original = open_damaged(file_in(from));
  Database copy = connect(file_in(to));
  copy.execute("PRAGMA synchronous = OFF");
  migrate(copy, schema_steps().first(static_cast<std::size_t>(original.integer("PRAGMA user_version"))));

  Salvaged salvaged{rescue_tables(original, copy, pulse)};
  migrate(copy, schema_steps());
  try {
    apply_deferred_writes(copy, Mode::shared);
  } catch (const DatabaseError&) {
    salvaged.damaged.insert("journal");
  }
  if (salvaged.damaged.empty()) return salvaged;
  // Folding a run's journal needs every row that it refers to. So the journal is dropped, and the jobs of the
  // run's last second run again.
  copy.execute("DELETE FROM journal WHERE book = 'run'");
  mend(copy, from, salvaged);
  return salvaged;
}

}  // namespace fairfeed::store::sqlite
