// A round trip to PostgreSQL costs as much as dozens of rows, so the PostgreSQL form of an operation takes an
// array for each parameter, even for one job. The unnested parameters are named a, b, c and so on. A query
// gets one more array, of the indexes `i`, and returns the index as its last column.
//
// A queue's tables grow and empty faster than their statistics are updated, so these forms leave the planner
// no choice. OFFSET 0 keeps a subquery from being merged into a join, so each row is found through an index.
//
// In SQLite, `+ 0` after LIMIT avoids preparing the statement again for each value, and OR FAIL avoids the
// cost of a statement journal. SQLite never reorders a CROSS JOIN, so a block's rows come in the order given.
#include "store/operations.h"

#define FOR_EACH(given, query) \
  "SELECT found.*, i FROM (SELECT " given ") given, LATERAL (" query " OFFSET 0) found"
#define ROWS_OF(table, given, where) \
  "(SELECT " given ") given, LATERAL (SELECT ctid AS address FROM " table " WHERE " where " OFFSET 0) found"
#define DELETE_EACH(table, given, where) \
  "DELETE FROM " table " WHERE ctid = ANY (ARRAY(SELECT address FROM " ROWS_OF(table, given, where) "))"
#define UPDATE_EACH(table, set, given, where) \
  "UPDATE " table " SET " set                 \
  " FROM (SELECT * FROM " ROWS_OF(table, given, where) " OFFSET 0) given WHERE ctid = address"
#define TWICE(rows) rows ", " rows
#define BLOCK_OF(row) TWICE(TWICE(TWICE(TWICE(TWICE(row)))))

namespace fairfeed::store::op {

// clang-format off
// Jobs

const Operation insert_job{"job",
    R"(INSERT OR FAIL INTO job (id, "user", command, timeout_us, retries, priority, stream, sort, cost, estimate_us,
        batch, labels, key, submitter, submitted_us, details, name, submission, file, line)
      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20))",
    R"(INSERT INTO job (id, "user", command, timeout_us, retries, priority, stream, sort, cost, estimate_us,
        batch, labels, key, submitter, submitted_us, details, name, submission, file, line)
      SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7),
        unnest($8), unnest($9), unnest($10), unnest($11), unnest($12), unnest($13), unnest($14),
        unnest($15), unnest($16), unnest($17), unnest($18), unnest($19), unnest($20))",
    R"(INSERT OR FAIL INTO job (id, "user", command, timeout_us, retries, priority, stream, sort, cost, estimate_us,
        batch, labels, key, submitter, submitted_us, details, name, submission, file, line)
      VALUES )" BLOCK_OF("(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")};

const Operation read_job{"",
    R"(SELECT "user", submitter, command, key, batch, priority, timeout_us, retries, labels, details, stream, sort,
        coalesce(submitted_us, (SELECT at_us FROM submission WHERE id = job.submission)),
        CASE WHEN file > 0 THEN (SELECT decimal_mark FROM file WHERE id = job.file) END, name, submission, file, line
      FROM job WHERE id = $1)",
    FOR_EACH("unnest($1) a, unnest($2) i",
      R"(SELECT "user", submitter, command, key, batch, priority, timeout_us, retries, labels, details, stream, sort,
        coalesce(submitted_us, (SELECT at_us FROM submission WHERE id = job.submission)),
        CASE WHEN file > 0 THEN (SELECT decimal_mark FROM file WHERE id = job.file) END, name, submission, file, line
      FROM job WHERE id = a)")};

const Operation read_work{"",
    R"(SELECT coalesce(name, alias), "user", command, timeout_us, retries, details, labels, batch
      FROM job WHERE id = $1)",
    FOR_EACH("unnest($1) a, unnest($2) i",
      R"(SELECT coalesce(name, alias), "user", command, timeout_us, retries, details, labels, batch
      FROM job WHERE id = a)"),
    R"(SELECT coalesce(name, alias), "user", command, timeout_us, retries, details, labels, batch, column2
      FROM (VALUES )" BLOCK_OF("(?, ?)") ") CROSS JOIN job ON id = column1"};

const Operation read_owner{"",
    R"(SELECT id, "user", batch, submitter, priority FROM job WHERE id = $1)",
    FOR_EACH("unnest($1) a, unnest($2) i",
      R"(SELECT id, "user", batch, submitter, priority FROM job WHERE id = a)")};

const Operation read_searched_texts{"",
    R"(SELECT "user", batch, coalesce(key, name), substr(command, 1, 1000) FROM job WHERE id = $1)",
    FOR_EACH("unnest($1) a, unnest($2) i",
      R"(SELECT "user", batch, coalesce(key, name), substr(command, 1, 1000) FROM job WHERE id = a)")};

const Operation read_state{"",
    R"(SELECT coalesce(
        (SELECT CASE WHEN verdict > 0 THEN 3 + verdict END FROM attempt WHERE job = $1 ORDER BY number DESC LIMIT 1),
        (SELECT 1 FROM held WHERE job = $1),
        (SELECT 1 FROM arrival WHERE job = $1),
        (SELECT CASE WHEN last >= $1 THEN 0 END FROM staged WHERE first <= $1 ORDER BY first DESC LIMIT 1),
        2) FROM job WHERE id = $1)",
    FOR_EACH("unnest($1) a, unnest($2) i", R"(SELECT coalesce(
        (SELECT CASE WHEN verdict > 0 THEN 3 + verdict END FROM attempt WHERE job = a ORDER BY number DESC LIMIT 1),
        (SELECT 1 FROM held WHERE job = a),
        (SELECT 1 FROM arrival WHERE job = a),
        (SELECT CASE WHEN last >= a THEN 0 END FROM staged WHERE first <= a ORDER BY first DESC LIMIT 1),
        2) FROM job WHERE id = a)")};

const Operation find_job_by_key{"",
    R"(SELECT id, submitter FROM job WHERE key = $1 AND "user" = $2)",
    FOR_EACH("unnest($1) a, unnest($2) b, unnest($3) i",
      R"(SELECT id, submitter FROM job WHERE key = a AND "user" = b)")};

const Operation set_job_position{"job",
    "UPDATE job SET stream = $2, priority = $3, sort = $4 WHERE id = $1",
    UPDATE_EACH("job", "stream = b, priority = c, sort = d", "unnest($1) a, unnest($2) b, unnest($3) c, unnest($4) d", "id = a")};

const Operation set_job_labels{"job",
    "UPDATE job SET labels = $2 WHERE id = $1",
    UPDATE_EACH("job", "labels = b", "unnest($1) a, unnest($2) b", "id = a")};

const Operation delete_job{"job",
    "DELETE FROM job WHERE id = $1",
    DELETE_EACH("job", "unnest($1) a", "id = a")};

// Queued jobs and their streams

const Operation join_line{"waiting",
    "INSERT OR FAIL INTO waiting VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
    R"(INSERT INTO waiting SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7),
        unnest($8), unnest($9), unnest($10), unnest($11), unnest($12))"};

const Operation leave_line{"waiting",
    "DELETE FROM waiting WHERE stream = $1 AND rank = $2 AND sort = $3 AND job = $4",
    DELETE_EACH("waiting", "unnest($1) a, unnest($2) b, unnest($3) c, unnest($4) d", "stream = a AND rank = b AND sort = c AND job = d")};

const Operation read_page{"",
    R"(SELECT rank, job, sort, cost, estimate_us, attempts, failures, losses, kind, timeout_us, since_us FROM waiting
      WHERE stream = $1 AND (rank, sort, job) >= ($2, $3, $4) ORDER BY rank, sort, job LIMIT $5 + 0)",
    FOR_EACH("unnest($1) a, unnest($2) b, unnest($3) c, unnest($4) d, unnest($5) e, unnest($6) i",
      R"(SELECT rank, job, sort, cost, estimate_us, attempts, failures, losses, kind, timeout_us, since_us FROM waiting
      WHERE stream = a AND (rank, sort, job) >= (b, c, d) ORDER BY rank, sort, job LIMIT e)")};

const Operation locate_job{"",
    R"(SELECT 2, 0, attempts, failures, losses FROM waiting WHERE stream = $1 AND rank = $2 AND sort = $3 AND job = $4
      UNION ALL SELECT 1, blockers, attempts, failures, losses FROM held WHERE job = $4)",
    FOR_EACH("unnest($1) a, unnest($2) b, unnest($3) c, unnest($4) d, unnest($5) i",
      R"(SELECT 2, 0, attempts, failures, losses FROM waiting WHERE stream = a AND rank = b AND sort = c AND job = d
      UNION ALL SELECT 1, blockers, attempts, failures, losses FROM held WHERE job = d)")};

const Operation insert_stream{"stream",
    "INSERT OR FAIL INTO stream VALUES ($1, $2, $3, $4, $5)",
    "INSERT INTO stream SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5)"};

const Operation read_stream{"",
    "SELECT keys, need, grouping FROM stream WHERE id = $1",
    FOR_EACH("unnest($1) a, unnest($2) i", "SELECT keys, need, grouping FROM stream WHERE id = a")};

const Operation find_stream{"",
    "SELECT id FROM stream WHERE keys = $1",
    FOR_EACH("unnest($1) a, unnest($2) i", "SELECT id FROM stream WHERE keys = a")};

const Operation find_live_streams{"",
    R"(SELECT id, grouping, need FROM live_stream WHERE "user" = $1)",
    FOR_EACH("unnest($1) a, unnest($2) i", R"(SELECT id, grouping, need FROM live_stream WHERE "user" = a)")};

const Operation find_busy_streams{"",
    R"(SELECT id FROM busy_stream WHERE "user" = $1 LIMIT 32)",
    FOR_EACH("unnest($1) a, unnest($2) i", R"(SELECT id FROM busy_stream WHERE "user" = a LIMIT 32)")};

const Operation find_next_priority{"",
    "SELECT rank, job FROM waiting WHERE stream = $1 AND rank > $2 ORDER BY rank, sort, job LIMIT 1",
    FOR_EACH("unnest($1) a, unnest($2) b, unnest($3) i",
      "SELECT rank, job FROM waiting WHERE stream = a AND rank > b ORDER BY rank, sort, job LIMIT 1")};

// Held jobs, and those that are still being submitted

const Operation hold_job{"held",
    "INSERT INTO held VALUES ($1, $2, $3, $4, $5, $6, $7)",
    "INSERT INTO held SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7)"};

const Operation release_job{"held",
    "DELETE FROM held WHERE job = $1",
    DELETE_EACH("held", "unnest($1) a", "job = a")};

const Operation set_blockers{"held",
    "UPDATE held SET blockers = $2 WHERE job = $1",
    UPDATE_EACH("held", "blockers = b", "unnest($1) a, unnest($2) b", "job = a")};

const Operation reduce_blockers{"held",
    "UPDATE held SET blockers = blockers - $2 WHERE job = $1 AND blockers > 0",
    UPDATE_EACH("held", "blockers = blockers - b", "unnest($1) a, unnest($2) b", "job = a AND blockers > 0")};

const Operation insert_dependency{"dependency",
    "INSERT INTO dependency VALUES ($1, $2) ON CONFLICT DO NOTHING",
    "INSERT INTO dependency SELECT unnest($1), unnest($2) ON CONFLICT DO NOTHING"};

const Operation delete_dependency{"dependency",
    "DELETE FROM dependency WHERE after = $1 AND job = $2",
    DELETE_EACH("dependency", "unnest($1) a, unnest($2) b", "after = a AND job = b")};

const Operation find_dependents{"",
    "SELECT job FROM dependency WHERE after = $1 ORDER BY job LIMIT $2",
    FOR_EACH("unnest($1) a, unnest($2) b, unnest($3) i",
      "SELECT job FROM dependency WHERE after = a ORDER BY job LIMIT b")};

const Operation note_end{"",
    "INSERT INTO ended SELECT after FROM dependency WHERE after = $1 LIMIT 1 ON CONFLICT DO NOTHING",
    R"(INSERT INTO ended SELECT after FROM (SELECT unnest($1) a) given,
        LATERAL (SELECT after FROM dependency WHERE after = a LIMIT 1) found ON CONFLICT DO NOTHING)"};

const Operation forget_end{"ended",
    "DELETE FROM ended WHERE job = $1",
    DELETE_EACH("ended", "unnest($1) a", "job = a")};

const Operation read_barrier_state{"",
    "SELECT state FROM barrier WHERE id = $1",
    FOR_EACH("unnest($1) a, unnest($2) i", "SELECT state FROM barrier WHERE id = a")};

const Operation insert_casualty{"casualty",
    "INSERT INTO casualty VALUES ($1, $2) ON CONFLICT DO NOTHING",
    "INSERT INTO casualty SELECT unnest($1), unnest($2) ON CONFLICT DO NOTHING"};

const Operation delete_casualty{"casualty",
    "DELETE FROM casualty WHERE job = $1",
    DELETE_EACH("casualty", "unnest($1) a", "job = a")};

const Operation find_casualties{"",
    "SELECT job FROM casualty WHERE cause = $1 ORDER BY job LIMIT $2",
    FOR_EACH("unnest($1) a, unnest($2) b, unnest($3) i", "SELECT job FROM casualty WHERE cause = a ORDER BY job LIMIT b")};

const Operation note_retried_cause{"",
    "INSERT INTO retried_cause SELECT cause FROM casualty WHERE cause = $1 LIMIT 1 ON CONFLICT DO NOTHING",
    R"(INSERT INTO retried_cause SELECT cause FROM (SELECT unnest($1) a) given,
        LATERAL (SELECT cause FROM casualty WHERE cause = a LIMIT 1) found ON CONFLICT DO NOTHING)"};

const Operation forget_retried_cause{"retried_cause",
    "DELETE FROM retried_cause WHERE job = $1",
    DELETE_EACH("retried_cause", "unnest($1) a", "job = a")};

const Operation find_arrivals{"",
    "SELECT job FROM arrival WHERE xid = $1 AND job > $2 ORDER BY job LIMIT $3",
    FOR_EACH("unnest($1) a, unnest($2) b, unnest($3) c, unnest($4) i",
      "SELECT job FROM arrival WHERE xid = a AND job > b ORDER BY job LIMIT c")};

const Operation delete_arrival{"arrival",
    "DELETE FROM arrival WHERE job = $1",
    DELETE_EACH("arrival", "unnest($1) a", "job = a")};

const Operation find_open_upload{"",
    R"(SELECT upload, last >= $1 AND (SELECT state FROM upload WHERE id = staged.upload) != 1 FROM staged
      WHERE first <= $1 ORDER BY first DESC LIMIT 1)",
    FOR_EACH("unnest($1) a, unnest($2) i",
      R"(SELECT upload, last >= a AND (SELECT state FROM upload WHERE id = staged.upload) != 1 FROM staged
      WHERE first <= a ORDER BY first DESC LIMIT 1)")};

// Unique keys and sequences

const Operation insert_live_key{"live_key",
    "INSERT INTO live_key VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
    "INSERT INTO live_key SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5) ON CONFLICT DO NOTHING"};

const Operation read_live_keys{"",
    R"(SELECT "user", name, submitter FROM live_key WHERE job = $1)",
    FOR_EACH("unnest($1) a, unnest($2) i", R"(SELECT "user", name, submitter FROM live_key WHERE job = a)")};

const Operation find_first_with_key{"",
    R"(SELECT job, place FROM live_key WHERE "user" = $1 AND name = $2 AND submitter = $3 ORDER BY place LIMIT 1)",
    FOR_EACH("unnest($1) a, unnest($2) b, unnest($3) c, unnest($4) i",
      R"(SELECT job, place FROM live_key WHERE "user" = a AND name = b AND submitter = c ORDER BY place LIMIT 1)")};

const Operation take_live_key{"live_key",
    "UPDATE live_key SET place = 0 WHERE job = $1 AND submitter = $2",
    UPDATE_EACH("live_key", "place = 0", "unnest($1) a, unnest($2) b", "job = a AND submitter = b")};

const Operation delete_live_key{"live_key",
    "DELETE FROM live_key WHERE job = $1 AND submitter = $2",
    DELETE_EACH("live_key", "unnest($1) a, unnest($2) b", "job = a AND submitter = b")};

const Operation end_parking{"held",
    "UPDATE held SET until_us = 0 WHERE job = $1 AND until_us = $2",
    UPDATE_EACH("held", "until_us = 0", "unnest($1) a, unnest($2) b", "job = a AND until_us + 0 = b")};

// Attempts

const Operation insert_attempt{"attempt",
    "INSERT OR FAIL INTO attempt VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
    R"(INSERT INTO attempt SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7),
        unnest($8), unnest($9), unnest($10), unnest($11))",
    "INSERT OR FAIL INTO attempt VALUES " BLOCK_OF("(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")};

const Operation read_attempts{"",
    R"(SELECT number, abs(verdict), ending, code, started_us, runtime_us, reason, coalesce(ended_us, started_us + runtime_us),
        cpu_us, peak_memory FROM attempt WHERE job = $1 ORDER BY number)",
    FOR_EACH("unnest($1) a, unnest($2) i",
      R"(SELECT number, abs(verdict), ending, code, started_us, runtime_us, reason, coalesce(ended_us, started_us + runtime_us),
        cpu_us, peak_memory FROM attempt WHERE job = a ORDER BY number)")};

const Operation read_last_attempt_if_ended{"",
    "SELECT number FROM attempt WHERE job = $1 AND verdict > 0 AND (SELECT 1 FROM ended WHERE job = $1) IS NULL",
    FOR_EACH("unnest($1) a, unnest($2) i",
      "SELECT number FROM attempt WHERE job = a AND verdict > 0 AND (SELECT 1 FROM ended WHERE job = a) IS NULL")};

const Operation delete_unstarted_attempt{"attempt",
    "DELETE FROM attempt WHERE job = $1 AND ending = 5",
    DELETE_EACH("attempt", "unnest($1) a", "job = a AND ending = 5")};

const Operation overturn_verdict{"attempt",
    "UPDATE attempt SET verdict = -verdict WHERE job = $1 AND verdict > 0",
    UPDATE_EACH("attempt", "verdict = -verdict", "unnest($1) a", "job = a AND verdict > 0")};

const Operation delete_attempts{"attempt",
    "DELETE FROM attempt WHERE job = $1",
    DELETE_EACH("attempt", "unnest($1) a", "job = a")};

const Operation insert_result{"result",
    "INSERT INTO result VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
    "INSERT INTO result SELECT unnest($1), unnest($2), unnest($3), unnest($4) ON CONFLICT DO NOTHING"};

const Operation delete_results{"result",
    "DELETE FROM result WHERE job = $1",
    DELETE_EACH("result", "unnest($1) a", "job = a")};

const Operation delete_logs{"log",
    "DELETE FROM log WHERE job = $1",
    DELETE_EACH("log", "unnest($1) a", "job = a")};

// Users

const Operation add_to_tally{"tally",
    R"(INSERT INTO tally VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT ("user") DO UPDATE
      SET staged = tally.staged + excluded.staged, unfinished = tally.unfinished + excluded.unfinished,
          done = tally.done + excluded.done, failed = tally.failed + excluded.failed, ran = tally.ran + excluded.ran,
          cancelled = tally.cancelled + excluded.cancelled, service_us = tally.service_us + excluded.service_us)",
    R"(INSERT INTO tally SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7),
        unnest($8) ON CONFLICT ("user") DO UPDATE
      SET staged = tally.staged + excluded.staged, unfinished = tally.unfinished + excluded.unfinished,
          done = tally.done + excluded.done, failed = tally.failed + excluded.failed, ran = tally.ran + excluded.ran,
          cancelled = tally.cancelled + excluded.cancelled, service_us = tally.service_us + excluded.service_us)"};

#define OR_ADD_TO_DAILY_USAGE " ON CONFLICT (day, \"user\", team, batch) DO UPDATE" \
    " SET jobs = daily_usage.jobs + excluded.jobs, waited = daily_usage.waited + excluded.waited," \
    " ran = daily_usage.ran + excluded.ran, gpus = daily_usage.gpus + excluded.gpus," \
    " cpus = daily_usage.cpus + excluded.cpus, cpu_time = daily_usage.cpu_time + excluded.cpu_time, "
const Operation add_to_daily_usage{"daily_usage",
    "INSERT INTO daily_usage VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)"
      OR_ADD_TO_DAILY_USAGE "longest_wait = max(daily_usage.longest_wait, excluded.longest_wait)",
    R"(INSERT INTO daily_usage SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7),
        unnest($8), unnest($9), unnest($10), unnest($11))"
      OR_ADD_TO_DAILY_USAGE "longest_wait = greatest(daily_usage.longest_wait, excluded.longest_wait)"};

const Operation insert_standing{"standing",
    "INSERT INTO standing VALUES ($1, $2, $3, $4, $5)",
    "INSERT INTO standing SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5)"};

const Operation delete_standing{"standing",
    "DELETE FROM standing WHERE path = $1",
    DELETE_EACH("standing", "unnest($1) a", "path = a")};

const Operation delete_standings_between{"standing",
    "DELETE FROM standing WHERE path > $1 AND path < $2",
    DELETE_EACH("standing", "unnest($1) a, unnest($2) b", "path > a AND path < b")};

const Operation insert_receipt{"receipt",
    "INSERT INTO receipt VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
    "INSERT INTO receipt SELECT unnest($1), unnest($2), unnest($3) ON CONFLICT DO NOTHING"};
// clang-format on

}  // namespace fairfeed::store::op
