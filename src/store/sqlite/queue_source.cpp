#include "store/sqlite/queue_source.h"

#include <stdexcept>
#include <utility>

#include "store/sqlite/encoding.h"
#include "store/sqlite/lines.h"

namespace fairfeed::store {

using feeder::JobId;
using feeder::StreamId;

QueueSource::QueueSource(Database& database, std::string basis)
    : database_(database),
      basis_(std::move(basis)),
      select_news_(database.prepare("SELECT news.id, stream, keys, rank, job, count, sort FROM news "
                                    "JOIN stream ON stream.id = stream WHERE news.id > ? ORDER BY news.id")),
      select_job_(database.prepare(
          "SELECT coalesce(name, alias, id), user, command, timeout_us, retries FROM job WHERE id = ?")),
      delete_waiting_(
          database.prepare("DELETE FROM waiting WHERE stream = ? AND rank = ? AND sort = ? AND job = ?")),
      insert_waiting_(database.prepare("INSERT INTO waiting VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")),
      insert_claim_(
          database.prepare("INSERT INTO claim (job, attempts, failures, losses) VALUES (?, ?, ?, ?)")),
      delete_claim_(database.prepare("DELETE FROM claim WHERE job = ? AND attempts = ?")),
      insert_attempt_(database.prepare("INSERT INTO attempt VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL)")),
      insert_news_(
          database.prepare("INSERT INTO news (stream, rank, sort, job, count) VALUES (?, ?, ?, ?, 1)")),
      delete_news_(database.prepare("DELETE FROM news WHERE id <= ?")) {
  recover();
}

// The old news goes too: a feeder starts with a survey.
void QueueSource::recover() {
  Transaction transaction{database_};
  database_.prepare("INSERT INTO attempt SELECT job, attempts, ?, ?, 0, NULL, 0, NULL, NULL FROM claim")
      .run(feeder::Verdict::again, feeder::Ending::interrupted);
  database_.execute(R"sql(
    INSERT INTO waiting
      SELECT stream, -priority, sort, id, cost, estimate_us, attempts, failures, losses
      FROM claim JOIN job ON id = claim.job;
    DELETE FROM claim;
    DELETE FROM news;
    DELETE FROM setting WHERE name = 'tallied';
  )sql");
  database_.prepare("DELETE FROM standing WHERE basis != ?").run(basis_);
  transaction.commit();
}

std::vector<feeder::News> QueueSource::survey() {
  begin_reading();
  Statement query = database_.prepare(
      "SELECT id, keys FROM stream WHERE EXISTS (SELECT 1 FROM waiting WHERE waiting.stream = stream.id) "
      "ORDER BY id");
  std::vector<feeder::News> found;
  while (query.step()) found.push_back({query.as<StreamId>(0), decode_keys(query.text(1))});
  return found;
}

// SQLite has one writer at a time, so news commits in the order of its ids, and none hides behind the mark.
std::vector<feeder::News> QueueSource::news() {
  begin_reading();
  std::vector<feeder::News> found;
  for (Statement& query = select_news_.with(news_heard_); query.step();) {
    news_heard_ = query.integer(0);
    found.push_back({query.as<StreamId>(1), decode_keys(query.text(2)),
                     feeder::Place{-query.integer(3), query.as<JobId>(4), query.integer(6)},
                     query.as<std::size_t>(5)});
  }
  return found;
}

std::vector<feeder::Row> QueueSource::page(StreamId stream, feeder::Place from, std::size_t limit) {
  begin_reading();
  return read_page(database_, stream, from, limit);
}

std::vector<core::Standing> QueueSource::standings() {
  begin_reading();
  return read_standings(database_, basis_);
}

std::vector<feeder::Assignment> QueueSource::commit(const feeder::Changes& changes) {
  database_.roll_back();  // ends the reading
  if (changes.results.empty() && changes.claims.empty() && changes.standings.empty()) return {};

  std::vector<feeder::Assignment> assignments;
  assignments.reserve(changes.claims.size());
  Transaction transaction{database_};
  if (news_deleted_ < news_heard_) delete_news_.run(news_heard_);
  for (const feeder::Result& result : changes.results) record(result);
  for (const feeder::Row& row : changes.claims) assignments.push_back(claim(row));
  for (const core::Standing& standing : changes.standings) save_standing(database_, basis_, standing);
  transaction.commit();
  news_deleted_ = news_heard_;
  return assignments;
}

void QueueSource::begin_reading() {
  if (!database_.in_transaction()) database_.execute("BEGIN");
}

void QueueSource::record(const feeder::Result& result) {
  const auto& [row, report, verdict] = result;
  if (delete_claim_.run(report.job, report.attempt) == 0) return;  // not the attempt that holds the job
  if (report.ending != feeder::Ending::withdrawn) {
    insert_attempt_.run(report.job, report.attempt, verdict, report.ending, report.code, report.started,
                        report.runtime);
  }
  if (verdict != feeder::Verdict::again) return;
  insert_waiting_.run(row.stream, -row.place.priority, row.place.sort, report.job, row.cost.millionths(),
                      row.estimate, row.tries.attempts, row.tries.failures, row.tries.losses);
  insert_news_.run(row.stream, -row.place.priority, row.place.sort, report.job);
}

feeder::Assignment QueueSource::claim(const feeder::Row& row) {
  const JobId job = row.place.job;
  if (delete_waiting_.run(row.stream, -row.place.priority, row.place.sort, job) == 0 ||
      !select_job_.with(job).step()) {
    throw std::runtime_error("another program changed the queue while it was being fed");
  }
  feeder::Assignment assignment{job,
                                row.tries.attempts,
                                std::string{select_job_.text(0)},
                                std::string{select_job_.text(1)},
                                std::string{select_job_.text(2)},
                                select_job_.as<core::Duration>(3),
                                select_job_.as<int>(4)};
  select_job_.reset();
  insert_claim_.run(job, row.tries.attempts, row.tries.failures, row.tries.losses);
  return assignment;
}

}  // namespace fairfeed::store
