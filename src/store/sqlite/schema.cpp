#include "store/sqlite/schema.h"

#include <array>
#include <cstdint>

#include <fmt/core.h>

#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::store::sqlite {
namespace {

// A job's text is written once. Its state is given by the table that holds its id: `waiting`, `claim`, or
// `attempt` with a final verdict. Those rows are narrow, so a change of state rewrites few pages however long
// the command is. Times are microseconds since 1970, UTC. Costs are millionths.
constexpr const char* version_1 = R"sql(
CREATE TABLE submission (id INTEGER PRIMARY KEY, at_us INTEGER NOT NULL);
CREATE TABLE file (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE stream (id INTEGER PRIMARY KEY, keys TEXT NOT NULL UNIQUE);  -- a JSON list

CREATE TABLE job (
  id         INTEGER PRIMARY KEY,
  name       TEXT,              -- the id that its user gave it
  alias      TEXT,              -- stands for `id` when that number is another job's name
  user       TEXT NOT NULL,
  command    TEXT NOT NULL,
  timeout_us INTEGER NOT NULL,  -- 0 for none
  retries    INTEGER NOT NULL,
  priority   INTEGER NOT NULL,
  stream     INTEGER NOT NULL,
  cost       INTEGER NOT NULL,
  submission INTEGER NOT NULL,
  file       INTEGER NOT NULL,
  line       INTEGER NOT NULL,
  batch      TEXT,
  labels     TEXT               -- a JSON object
);
CREATE UNIQUE INDEX job_by_name ON job (name) WHERE name IS NOT NULL;

CREATE TABLE waiting (
  stream   INTEGER NOT NULL,
  rank     INTEGER NOT NULL,  -- minus the priority, so that a line is one ascending range
  job      INTEGER NOT NULL,
  cost     INTEGER NOT NULL,
  attempts INTEGER NOT NULL DEFAULT 0,
  failures INTEGER NOT NULL DEFAULT 0,
  losses   INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (stream, rank, job)
) WITHOUT ROWID;

CREATE TABLE claim (
  job      INTEGER PRIMARY KEY,
  attempts INTEGER NOT NULL,
  failures INTEGER NOT NULL,
  losses   INTEGER NOT NULL
);

CREATE TABLE attempt (
  job        INTEGER NOT NULL,
  number     INTEGER NOT NULL,
  verdict    INTEGER NOT NULL,  -- 0 again, 1 done, 2 failed
  ending     INTEGER NOT NULL,  -- 0 exited, 1 signalled, 2 timed out, 3 lost, 4 interrupted
  code       INTEGER NOT NULL,
  started_us INTEGER,
  runtime_us INTEGER NOT NULL,
  PRIMARY KEY (job, number)
) WITHOUT ROWID;

CREATE TABLE news (  -- `count` jobs joined the stream, the first of them at (rank, job)
  id     INTEGER PRIMARY KEY AUTOINCREMENT,
  stream INTEGER NOT NULL,
  rank   INTEGER NOT NULL,
  job    INTEGER NOT NULL,
  count  INTEGER NOT NULL
);

CREATE TABLE standing (
  path  TEXT PRIMARY KEY,  -- a JSON list of keys
  basis TEXT NOT NULL,     -- what was charged; usage on another basis is not comparable
  usage BLOB NOT NULL,     -- 16 bytes, most significant first
  carry INTEGER NOT NULL,
  floor BLOB NOT NULL
) WITHOUT ROWID;
)sql";

// This step adds the sort key of an ordered_by leaf, and the estimate of a job's run time. The setting
// `grouping` records the rule by which the unfinished jobs were given those and their streams.
constexpr const char* version_2 = R"sql(
CREATE TABLE setting (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
ALTER TABLE file ADD decimal_mark TEXT NOT NULL DEFAULT '.';
ALTER TABLE job ADD sort INTEGER NOT NULL DEFAULT 0;
ALTER TABLE job ADD estimate_us INTEGER NOT NULL DEFAULT 0;
ALTER TABLE news ADD sort INTEGER NOT NULL DEFAULT 0;

ALTER TABLE waiting RENAME TO waiting_1;
CREATE TABLE waiting (
  stream      INTEGER NOT NULL,
  rank        INTEGER NOT NULL,  -- minus the priority, so that a line is one ascending range
  sort        INTEGER NOT NULL,
  job         INTEGER NOT NULL,
  cost        INTEGER NOT NULL,
  estimate_us INTEGER NOT NULL,
  attempts    INTEGER NOT NULL DEFAULT 0,
  failures    INTEGER NOT NULL DEFAULT 0,
  losses      INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (stream, rank, sort, job)
) WITHOUT ROWID;
INSERT INTO waiting SELECT stream, rank, 0, job, cost, 0, attempts, failures, losses FROM waiting_1;
DROP TABLE waiting_1;
)sql";

// This step adds shared queues. A job may also be `held`, or `staged` in an upload, where nobody sees it yet.
// A job that ends without running, as by a cancel, gets an attempt that never started. The verdict 3 means
// cancelled. This step is released, so it keeps an old file name: for shared/record.cpp read job/codec.cpp.
constexpr const char* version_3 = R"sql(
ALTER TABLE job ADD key TEXT;
ALTER TABLE job ADD submitter TEXT;
ALTER TABLE job ADD submitted_us INTEGER;  -- in place of a row in `submission`
ALTER TABLE job ADD details TEXT;          -- a JSON object; see shared/record.cpp
CREATE UNIQUE INDEX job_by_key ON job (user, key) WHERE key IS NOT NULL;
ALTER TABLE stream ADD user TEXT;
ALTER TABLE stream ADD grouping INTEGER;   -- it is fed only if this is the setting `grouping_number`
ALTER TABLE stream ADD need TEXT;          -- a JSON object
CREATE INDEX stream_by_user ON stream (user) WHERE user IS NOT NULL;
ALTER TABLE attempt ADD ended_us INTEGER;
ALTER TABLE attempt ADD reason TEXT;

CREATE TABLE held (
  job      INTEGER PRIMARY KEY,
  until_us INTEGER NOT NULL,
  blockers INTEGER NOT NULL,  -- its rows in `dependency`
  attempts INTEGER NOT NULL,
  failures INTEGER NOT NULL,
  losses   INTEGER NOT NULL
);
CREATE INDEX held_by_time ON held (until_us) WHERE blockers = 0;
CREATE TABLE dependency (after INTEGER NOT NULL, job INTEGER NOT NULL, PRIMARY KEY (after, job)) WITHOUT ROWID;
CREATE TABLE ended (job INTEGER PRIMARY KEY);  -- and others depend on it, who have not yet been told

CREATE TABLE upload (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  submitter  TEXT NOT NULL,
  state      INTEGER NOT NULL,  -- 0 open, 1 committed, 2 discarded
  touched_us INTEGER NOT NULL
);
CREATE TABLE staged (first INTEGER PRIMARY KEY, last INTEGER NOT NULL, upload INTEGER NOT NULL);

CREATE TABLE tally (  -- true while the setting `tallied` is there
  user       TEXT PRIMARY KEY,
  staged     INTEGER NOT NULL,
  unfinished INTEGER NOT NULL,
  done       INTEGER NOT NULL,
  failed     INTEGER NOT NULL,
  cancelled  INTEGER NOT NULL,
  ran        INTEGER NOT NULL,  -- attempts
  service_us INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE member (user TEXT PRIMARY KEY, share REAL, paused INTEGER NOT NULL, labels TEXT) WITHOUT ROWID;

CREATE TABLE token (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  hash       BLOB NOT NULL UNIQUE,
  role       INTEGER NOT NULL,  -- 0 user, 1 worker, 2 admin
  user       TEXT NOT NULL,
  account    TEXT NOT NULL,
  any_user   INTEGER NOT NULL,
  created_us INTEGER NOT NULL
);

CREATE TABLE journal (  -- a shared queue's claims, and what `tally` and `standing` do not yet show; see journal.h
  book    TEXT NOT NULL,
  id      INTEGER NOT NULL,
  entries BLOB NOT NULL,
  PRIMARY KEY (book, id)
) WITHOUT ROWID;

-- These two are filled from a queue in PostgreSQL: `log` in an export, and `arrival` in an import too.
CREATE TABLE log (job INTEGER, attempt INTEGER, up_to INTEGER, bytes BLOB NOT NULL, PRIMARY KEY (job, attempt, up_to));
CREATE TABLE arrival (job INTEGER PRIMARY KEY, xid INTEGER NOT NULL DEFAULT 0);

CREATE VIEW busy_stream AS SELECT * FROM stream WHERE EXISTS (SELECT 1 FROM waiting WHERE stream = id);
)sql";

// Held jobs count toward the limit in store/kinds.h, so they get a stream. For receipts see store/receipts.h.
constexpr const char* version_4 = R"sql(
ALTER TABLE held ADD stream INTEGER NOT NULL DEFAULT 0;
UPDATE held SET stream = coalesce((SELECT stream FROM job WHERE id = held.job), 0);
CREATE INDEX held_by_stream ON held (stream);
CREATE VIEW live_stream AS SELECT * FROM stream
  WHERE EXISTS (SELECT 1 FROM waiting WHERE stream = id) OR EXISTS (SELECT 1 FROM held WHERE stream = id);

CREATE TABLE receipt (period INTEGER NOT NULL, name BLOB NOT NULL, reply TEXT NOT NULL, PRIMARY KEY (period, name)) WITHOUT ROWID;
)sql";

// store/events.h explains the events. From here on, `retry` negates the verdict of a job's last attempt.
constexpr const char* version_5 = R"sql(
CREATE TABLE event (last INTEGER PRIMARY KEY, count INTEGER NOT NULL, at_us INTEGER NOT NULL, entries BLOB NOT NULL);
)sql";

// The columns are those of feeder::Likeness. From here on, the usage in `standing` may be followed by a
// history.
constexpr const char* version_6 = R"sql(
ALTER TABLE waiting ADD kind INTEGER NOT NULL DEFAULT 0;
ALTER TABLE waiting ADD timeout_us INTEGER NOT NULL DEFAULT 0;
ALTER TABLE waiting ADD since_us INTEGER NOT NULL DEFAULT 0;
)sql";

// store/machines.h explains the table. From here on, an attempt may have the ending 6, preempted.
constexpr const char* version_7 = R"sql(
CREATE TABLE machine (
  id       INTEGER PRIMARY KEY,
  worker   INTEGER NOT NULL,
  has      TEXT NOT NULL,  -- a JSON object
  slots    INTEGER NOT NULL,
  from_us  INTEGER NOT NULL,
  until_us INTEGER
);
)sql";

// The headers of the same names explain the tables, and accounting.h `daily_usage`. From here on, an attempt
// may have the ending 7, out of memory, and a row of `log` a negative attempt.
constexpr const char* version_8 = R"sql(
ALTER TABLE attempt ADD cpu_us INTEGER;
ALTER TABLE attempt ADD peak_memory INTEGER;

CREATE TABLE environment (id INTEGER PRIMARY KEY, jobs INTEGER NOT NULL, json TEXT NOT NULL);

CREATE TABLE barrier (
  id        INTEGER PRIMARY KEY,  -- negative
  kind      INTEGER NOT NULL,
  submitter TEXT NOT NULL,
  batch     TEXT NOT NULL,
  bound     INTEGER NOT NULL,
  state     INTEGER NOT NULL,
  is_due    INTEGER NOT NULL,
  passed    INTEGER NOT NULL,
  worst     INTEGER NOT NULL,
  running   INTEGER NOT NULL
);
CREATE INDEX barrier_by_batch ON barrier (batch, bound);
CREATE INDEX barrier_due ON barrier (id) WHERE is_due = 1;

CREATE TABLE casualty (job INTEGER PRIMARY KEY, cause INTEGER NOT NULL);
CREATE INDEX casualty_by_cause ON casualty (cause, job);
CREATE TABLE retried_cause (job INTEGER PRIMARY KEY);

CREATE TABLE daily_usage (
  day INTEGER NOT NULL, user TEXT NOT NULL, team TEXT NOT NULL, batch TEXT NOT NULL, jobs INTEGER NOT NULL,
  waited REAL NOT NULL, longest_wait REAL NOT NULL, ran REAL NOT NULL, gpus REAL NOT NULL, cpus REAL NOT NULL,
  cpu_time REAL NOT NULL, PRIMARY KEY (day, user, team, batch)
) WITHOUT ROWID;

CREATE TABLE schedule (
  submitter TEXT NOT NULL, name TEXT NOT NULL, next_us INTEGER NOT NULL, last_job INTEGER NOT NULL, note TEXT NOT NULL,
  definition TEXT NOT NULL, PRIMARY KEY (submitter, name)
);

CREATE TABLE spending (budget TEXT PRIMARY KEY, marks BLOB NOT NULL);
)sql";

// live_keys.h and results.h explain their tables, and settings.h `member_details`.
constexpr const char* version_9 = R"sql(
CREATE TABLE live_key (
  job INTEGER NOT NULL, submitter TEXT NOT NULL, user TEXT NOT NULL, name TEXT NOT NULL, place INTEGER NOT NULL,
  PRIMARY KEY (job, submitter)
) WITHOUT ROWID;
CREATE INDEX live_key_by_name ON live_key (user, name, submitter, place);

CREATE TABLE result (job INTEGER, attempt INTEGER, start INTEGER, bytes BLOB NOT NULL, PRIMARY KEY (job, attempt, start));

CREATE TABLE member_details (user TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;

CREATE INDEX failure_by_time ON attempt (ended_us) WHERE verdict = 2;
)sql";

constexpr std::array steps_so_far{version_1, version_2, version_3, version_4, version_5,
                                  version_6, version_7, version_8, version_9};

}  // namespace

std::span<const char* const> schema_steps() { return steps_so_far; }

void check_schema(Database& database, const std::string& path, std::span<const char* const> steps) {
  const auto refuse = [&](std::string_view cause) {
    throw text::InputError(fmt::format("{}: {}", text::printable(path), cause));
  };
  constexpr std::string_view foreign =
      "this is not a fairfeed queue, or it is damaged; give --queue another folder";
  try {
    const std::int64_t id = database.integer("PRAGMA application_id");
    const std::int64_t version = database.integer("PRAGMA user_version");
    if (id == application_id && version > std::ssize(steps)) {
      refuse(
          fmt::format("this queue is from a newer fairfeed (its schema is version {}, and this release knows "
                      "up to {}); upgrade fairfeed to use it",
                      version, steps.size()));
    }
    const bool blank = database.integer("SELECT count(*) FROM sqlite_master") == 0 && id == 0 && version == 0;
    if (!blank && (id != application_id || version < 1)) refuse(foreign);
  } catch (const DatabaseError& error) {
    if (error.kind() != DatabaseError::Kind::damaged) throw;
    refuse(
        "this is not a fairfeed queue, or it is damaged; give --queue another folder, or save what can be "
        "read with "
        "`fairfeed export --salvage FILE`");
  }
}

void migrate(Database& database, std::span<const char* const> steps) {
  const auto version = [&] { return static_cast<std::size_t>(database.integer("PRAGMA user_version")); };
  if (version() >= steps.size()) return;
  ScopedTransaction transaction{database};
  for (std::size_t step = version(); step < steps.size(); ++step) {
    database.execute(steps[step]);
    database.execute(
        fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id, step + 1)
            .c_str());
  }
  transaction.commit();
}

}  // namespace fairfeed::store::sqlite
