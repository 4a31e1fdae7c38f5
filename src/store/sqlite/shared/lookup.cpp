#include "store/sqlite/shared/lookup.h"

#include <algorithm>

namespace fairfeed::store {
namespace {

WallTime time_in(const Statement& row, int column) { return WallTime{row.as<core::Duration>(column)}; }

std::optional<WallTime> time_or_null(const Statement& row, int column) {
  return row.is_null(column) ? std::nullopt : std::optional{time_in(row, column)};
}

feeder::Tries tries_in(const Statement& row, int first) {
  return {row.as<int>(first), row.as<int>(first + 1), row.as<int>(first + 2)};
}

Claim claim_in(const Statement& row) {
  return {row.as<JobId>(0), tries_in(row, 1), std::string{row.text(4)}, time_or_null(row, 5),
          row.as<bool>(6)};
}

Tally tally_in(const Statement& row) {
  return {row.integer(1), row.integer(2), row.integer(3),           row.integer(4),
          row.integer(5), row.integer(6), row.as<core::Duration>(7)};
}

// The row is id, user, batch and submitter.
bool passes(const Statement& row, const Filter& filter) {
  return (filter.user.empty() || row.text(1) == filter.user) &&
         (filter.batch.empty() || row.text(2) == filter.batch) &&
         (filter.visible_to.empty() || row.text(1) == filter.visible_to || row.text(3) == filter.visible_to);
}

}  // namespace

std::optional<JobRecord> Lookup::job(JobId id) const {
  std::optional<JobRecord> found;
  database_(R"sql(
    SELECT user, submitter, command, coalesce(key, name), batch, priority, timeout_us, retries, labels, details, stream, sort,
           coalesce(submitted_us, (SELECT at_us FROM submission WHERE id = submission)),
           (SELECT decimal_mark FROM file WHERE id = file)
    FROM job WHERE id = ?)sql")
      .with(id)
      .first([&](const Statement& row) {
        JobRecord& job = found.emplace();
        job.user = row.text(0);
        job.submitter = row.text(1);
        job.command = row.text(2);
        job.key = row.text(3);
        job.batch = row.text(4);
        job.priority = row.integer(5);
        job.timeout = row.as<core::Duration>(6);
        job.retries = row.as<int>(7);
        job.labels = decode_labels(row.text(8));
        job.decimal_comma = row.text(13) == ",";
        decode_details(row.text(9), job);
        job.id = id;
        job.stream = row.as<StreamId>(10);
        job.sort = row.integer(11);
        job.submitted = time_in(row, 12);
      });
  return found;
}

std::optional<JobId> Lookup::job_with_key(const std::string& user, const std::string& key) const {
  const auto id = database_("SELECT id FROM job WHERE user = ? AND key = ?").with(user, key).number();
  return id ? std::optional{JobId{*id}} : std::nullopt;
}

bool Lookup::matches(JobId id, const Filter& filter) const {
  bool found = false;
  database_("SELECT id, user, batch, submitter FROM job WHERE id = ?")
      .with(id)
      .first([&](const Statement& row) { found = passes(row, filter); });
  return found;
}

State Lookup::state(JobId id) const {
  return static_cast<State>(database_(R"sql(
    SELECT coalesce((SELECT 3 + nullif(verdict, 0) FROM attempt WHERE job = ?1 ORDER BY number DESC LIMIT 1),
                    (SELECT 3 FROM claim WHERE job = ?1),
                    (SELECT 1 FROM held WHERE job = ?1),
                    (SELECT iif(last >= ?1, 0, NULL) FROM staged WHERE first <= ?1 ORDER BY first DESC LIMIT 1),
                    2))sql")
                                .with(id)
                                .number()
                                .value_or(0));
}

std::vector<AttemptRecord> Lookup::attempts(JobId id) const {
  std::vector<AttemptRecord> all;
  database_(R"sql(
    SELECT number, verdict, ending, code, started_us, runtime_us, reason, coalesce(ended_us, started_us + runtime_us)
    FROM attempt WHERE job = ? ORDER BY number)sql")
      .with(id)
      .each([&](const Statement& row) {
        feeder::Report report{id,
                              row.as<int>(0),
                              row.as<feeder::Ending>(2),
                              row.as<int>(3),
                              time_or_null(row, 4),
                              row.as<core::Duration>(5),
                              false,
                              std::string{row.text(6)}};
        all.push_back({report.attempt, row.as<feeder::Verdict>(1), std::move(report), time_or_null(row, 7)});
      });
  return all;
}

std::optional<Hold> Lookup::hold(JobId id) const {
  std::optional<Hold> found;
  database_("SELECT until_us, blockers, attempts, failures, losses FROM held WHERE job = ?")
      .with(id)
      .first([&](const Statement& row) {
        found = {time_in(row, 0), row.integer(1), tries_in(row, 2)};
      });
  return found;
}

std::optional<Claim> Lookup::claim(JobId id) const {
  std::optional<Claim> found;
  database_("SELECT * FROM claim WHERE job = ?").with(id).first([&](const Statement& row) {
    found = claim_in(row);
  });
  return found;
}

std::vector<Claim> Lookup::claims() const {
  std::vector<Claim> all;
  database_("SELECT * FROM claim").with().each([&](const Statement& row) { all.push_back(claim_in(row)); });
  return all;
}

std::map<std::string, Running> Lookup::running(WallTime now) const {
  std::map<std::string, Running> all;
  database_(
      "SELECT user, count(*), sum(max(?1 - coalesce(claimed_us, ?1), 0)) FROM claim CROSS JOIN job ON id = "
      "job GROUP BY +user")
      .with(now)
      .each([&](const Statement& row) {
        all[std::string{row.text(0)}] = {row.integer(1), row.as<core::Duration>(2)};
      });
  return all;
}

Scan Lookup::scan(const Filter& filter, JobId after, std::size_t reach) const {
  Statement* query =
      &database_("SELECT id, user, batch, submitter FROM job WHERE id > ?2 ORDER BY id LIMIT ?3");
  if (!filter.batch.empty()) {
    query = &database_(
        "SELECT id, user, batch, submitter FROM job WHERE batch = ?1 AND id > ?2 ORDER BY id LIMIT ?3");
  } else if (!filter.user.empty()) {
    query = &database_(
        "SELECT id, user, batch, submitter FROM job WHERE user = ?1 AND id > ?2 ORDER BY id LIMIT ?3");
  }
  Scan found;
  std::size_t seen = 0;
  query->with(filter.batch.empty() ? filter.user : filter.batch, after, reach)
      .each([&](const Statement& row) {
        if (passes(row, filter)) found.jobs.push_back(row.as<JobId>(0));
        if (++seen == reach) found.next = row.as<JobId>(0);
      });
  return found;
}

Tally Lookup::tally(const std::string& user) const {
  Tally found;
  database_("SELECT * FROM tally WHERE user = ?").with(user).first([&](const Statement& row) {
    found = tally_in(row);
  });
  return found;
}

Tally Lookup::total() const {
  Tally found;
  database_(
      "SELECT 0, count(*), sum(unfinished), sum(done), sum(failed), sum(cancelled), sum(ran), "
      "sum(service_us) FROM tally WHERE unfinished + done + failed + cancelled > 0")
      .with()
      .first([&](const Statement& row) { found = tally_in(row); });
  return found;
}

std::vector<UserTotals> Lookup::users(std::int64_t limit, std::int64_t offset) const {
  std::vector<UserTotals> all;
  database_(
      "SELECT * FROM tally WHERE unfinished + done + failed + cancelled > 0 ORDER BY unfinished DESC, "
      "service_us DESC, user LIMIT ? OFFSET ?")
      .with(limit, offset)
      .each([&](const Statement& row) {
        all.push_back({tally_in(row), std::string{row.text(0)}});
      });
  return all;
}

// It skips from each priority's first job to the next priority's.
std::optional<WallTime> Lookup::waiting_since(const std::string& user) const {
  std::vector<StreamId> lines;
  database_(
      "SELECT id FROM stream WHERE user = ? AND EXISTS (SELECT 1 FROM waiting WHERE stream = id) LIMIT 32")
      .with(user)
      .each([&](const Statement& row) { lines.push_back(row.as<StreamId>(0)); });
  std::optional<JobId> oldest;
  int probes = 0;
  for (const StreamId stream : lines) {
    std::int64_t rank = INT64_MIN;
    const auto take = [&](const Statement& row) {
      rank = row.integer(0);
      oldest = std::min(oldest.value_or(row.as<JobId>(1)), row.as<JobId>(1));
    };
    while (database_(
               "SELECT rank, job FROM waiting WHERE stream = ? AND rank > ? ORDER BY rank, sort, job LIMIT 1")
               .with(stream, rank)
               .first(take) &&
           ++probes < 64)
      continue;
  }
  const std::optional<JobRecord> first = oldest ? job(*oldest) : std::nullopt;
  return first ? std::optional{first->ready()} : std::nullopt;
}

std::optional<std::int64_t> Lookup::top_priority(const std::string& user) const {
  return database_(
             "SELECT -min((SELECT min(rank) FROM waiting WHERE stream = id)) FROM stream WHERE user = ?")
      .with(user)
      .number();
}

std::vector<StreamRecord> Lookup::streams(std::int64_t grouping, const std::string& user,
                                          std::int64_t limit) const {
  std::vector<StreamRecord> all;
  Statement& query = user.empty()
                         ? database_(
                               "SELECT id, user, keys, need FROM stream WHERE grouping = ?2 AND EXISTS "
                               "(SELECT 1 FROM waiting WHERE stream = id) LIMIT ?3")
                         : database_(
                               "SELECT id, user, keys, need FROM stream WHERE user = ?1 AND grouping = ?2 "
                               "AND EXISTS (SELECT 1 FROM waiting WHERE stream = id) LIMIT ?3");
  query.with(user, grouping, limit).each([&](const Statement& row) {
    all.push_back({row.as<StreamId>(0), std::string{row.text(1)}, decode_keys(row.text(2)),
                   decode_resources(row.text(3))});
  });
  return all;
}

std::int64_t Lookup::count_streams(const std::string& user, bool staged) const {
  return database_(R"sql(
    SELECT count(*) FROM stream WHERE user = ?1 AND (EXISTS (SELECT 1 FROM waiting WHERE stream = id)
      OR ?2 AND id > (SELECT coalesce(max(id), 0) FROM stream WHERE user = ?1 AND EXISTS (SELECT 1 FROM waiting WHERE stream = id))))sql")
      .with(user, staged)
      .number()
      .value_or(0);
}

std::int64_t Lookup::ahead_in_line(const JobRecord& job, std::int64_t most) const {
  return database_(
             "SELECT count(*) FROM (SELECT 1 FROM waiting WHERE stream = ? AND (rank, sort, job) < (?, ?, ?) "
             "LIMIT ?)")
      .with(job.stream, -job.priority, job.sort, job.id, most)
      .number()
      .value_or(0);
}

// A job's attempts count as one, from the first start.
void Lookup::history(WallTime since,
                     const std::function<void(const JobRecord&, WallTime, core::Duration)>& visit) const {
  database_(R"sql(
    SELECT job, min(started_us), sum(runtime_us) FROM attempt WHERE started_us >= ?
    GROUP BY job HAVING max(verdict) > 0 ORDER BY job)sql")
      .with(since)
      .each([&](const Statement& row) {
        if (const std::optional<JobRecord> record = job(row.as<JobId>(0)))
          visit(*record, time_in(row, 1), row.as<core::Duration>(2));
      });
}

}  // namespace fairfeed::store
