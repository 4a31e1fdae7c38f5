#include "store/run/queue_source.h"

#include <utility>

#include "store/blocks.h"
#include "store/encoding.h"
#include "store/lines.h"

namespace fairfeed::store {

using feeder::JobId;
using feeder::StreamId;

QueueSource::QueueSource(Database& database, const std::string& basis)
    : database_(database), usages_(database, basis), journal_(database) {
  recover(basis);
}

// The old news goes too: a feeder starts with a survey.
void QueueSource::recover(const std::string& basis) {
  Transaction transaction{database_};
  journal_.fold();
  database_("INSERT INTO attempt SELECT job, attempts, ?, ?, 0, NULL, 0, NULL, NULL FROM claim")
      .run(feeder::Verdict::again, feeder::Ending::interrupted);
  database_.execute(R"sql(
    INSERT INTO waiting
      SELECT stream, -priority, sort, id, cost, estimate_us, attempts, failures, losses
      FROM claim JOIN job ON id = claim.job;
    DELETE FROM claim;
    DELETE FROM news;
    DELETE FROM setting WHERE name = 'tallied';
  )sql");
  forget_usage_not_on(database_, basis);
  transaction.commit();
}

std::vector<feeder::News> QueueSource::survey() {
  fold();
  begin_reading();
  std::vector<feeder::News> found;
  database_("SELECT id, keys FROM busy_stream ORDER BY id").with().each([&](const Statement& row) {
    found.push_back({row.as<StreamId>(0), decode_keys(row.text(1))});
  });
  return found;
}

// The queue has one writer at a time, so news commits in the order of its ids, and none hides behind the
// mark. News makes the feeder read behind its pages, where the jobs that have ended must be gone.
std::vector<feeder::News> QueueSource::news() {
  begin_reading();
  if (!database_("SELECT 1 FROM news WHERE id > ? LIMIT 1").with(news_heard_).number()) return {};
  fold();
  begin_reading();
  std::vector<feeder::News> found;
  Statement& query = database_(R"sql(
    SELECT id, stream, (SELECT keys FROM stream WHERE id = news.stream), rank, job, count, sort FROM news
    WHERE id > ? ORDER BY id)sql");
  for (query.with(news_heard_); query.step();) {
    news_heard_ = query.integer(0);
    found.push_back({query.as<StreamId>(1), decode_keys(query.text(2)),
                     feeder::Place{-query.integer(3), query.as<JobId>(4), query.integer(6)},
                     query.as<std::size_t>(5)});
  }
  return found;
}

std::vector<feeder::Row> QueueSource::page(StreamId stream, feeder::Place from, std::size_t limit) {
  begin_reading();
  return std::move(read_pages(database_, std::array{PageWanted{stream, from, limit}})[0]);
}

std::vector<core::Standing> QueueSource::standings() {
  begin_reading();
  return usages_.read();
}

std::vector<feeder::Assignment> QueueSource::commit(const feeder::Changes& changes) {
  database_.roll_back();  // ends the reading
  if (changes.results.empty() && changes.claims.empty() && changes.standings.empty()) return {};

  const feeder::WallTime now = feeder::wall_now();
  Transaction transaction{database_};
  if (news_deleted_ < news_heard_) database_("DELETE FROM news WHERE id <= ?").post(news_heard_);
  journal_.note(changes.results, now);
  journal_.note(changes.claims);
  rejoin(changes.results);
  out_ += std::ssize(changes.claims) - std::ssize(changes.results);
  out_ == 0 ? journal_.fold() : journal_.save(now);
  usages_.save(changes.standings);
  std::vector<feeder::Assignment> assignments = assignments_for(changes.claims);
  transaction.commit();
  news_deleted_ = news_heard_;
  return assignments;
}

void QueueSource::fold() {
  if (journal_.is_empty()) return;
  database_.roll_back();
  Transaction transaction{database_};
  journal_.fold();
  transaction.commit();
}

void QueueSource::begin_reading() {
  if (!database_.in_transaction()) database_.begin_reading();
}

void QueueSource::rejoin(std::span<const feeder::Result> results) {
  for (const auto& [row, report, verdict, user] : results) {
    if (verdict != feeder::Verdict::again) continue;
    if (!journal_.is_empty()) journal_.fold();
    join_line(database_, row);
    database_("INSERT INTO news (stream, rank, sort, job, count) VALUES (?, ?, ?, ?, 1)")
        .post(row.stream, -row.place.priority, row.place.sort, report.job);
  }
}

std::vector<feeder::Assignment> QueueSource::assignments_for(std::span<const feeder::Row> rows) {
  std::vector<feeder::Assignment> assignments;
  assignments.reserve(rows.size());
  const auto take = [&](const Statement& job) {
    const feeder::Row& row = rows[assignments.size()];
    assignments.push_back({row.place.job, row.tries.attempts, std::string{job.text(0)},
                           std::string{job.text(1)}, std::string{job.text(2)}, job.as<core::Duration>(3),
                           job.as<int>(4)});
  };
  static const std::string select =
      "SELECT coalesce(name, alias, CAST(id AS TEXT)), user, command, timeout_us, retries FROM ";
  static const std::string select_one = select + "job WHERE id = ?";

  // SQLite never reorders the tables of a CROSS JOIN, so the jobs come in the order of the rows.
  const std::span<const feeder::Row> rest = run_in_blocks(
      database_, select + "(VALUES", ") CROSS JOIN job ON id = column1", rows,
      [](const feeder::Row& row) { return std::array{value_of(row.place.job)}; }, take);
  database_(select_one.c_str())
      .each_of(
          rest.size(), [&](std::size_t index) { return std::tie(rest[index].place.job); },
          [&](std::size_t /*index*/, const Statement& job) { take(job); });
  if (assignments.size() != rows.size()) throw meddled_with();
  return assignments;
}

}  // namespace fairfeed::store
