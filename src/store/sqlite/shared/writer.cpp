#include "store/sqlite/shared/writer.h"

#include <algorithm>

namespace fairfeed::store {
namespace {

constexpr std::size_t most_remembered = 10'000;

}  // namespace

Writer::Writer(Database& database) : database_(database) {
  // Most commits are small, and a sync is quicker once the log is being overwritten and has stopped growing.
  database.execute("PRAGMA wal_autocheckpoint = 1000");
  database.execute("PRAGMA temp_store = MEMORY");  // for the journals of savepoints
  if (database("SELECT 1 FROM setting WHERE name = 'tallied'").with().number()) return;
  Transaction transaction{database};
  database.execute(R"sql(
    CREATE INDEX IF NOT EXISTS job_by_user ON job (user);
    CREATE INDEX IF NOT EXISTS job_by_batch ON job (batch) WHERE batch IS NOT NULL;
    DELETE FROM tally;
    INSERT INTO tally
      SELECT user, 0, sum(verdict = 0), sum(verdict = 1), sum(verdict = 2), sum(verdict = 3), sum(ran), sum(service) FROM (
        SELECT user, (SELECT coalesce(max(verdict), 0) FROM attempt WHERE job = id) AS verdict,
                     (SELECT count(started_us) FROM attempt WHERE job = id) AS ran,
                     (SELECT coalesce(sum(runtime_us), 0) FROM attempt WHERE job = id) AS service
        FROM job)
      GROUP BY user;
    INSERT OR IGNORE INTO setting VALUES ('tallied', '');
  )sql");
  transaction.commit();
}

void Writer::begin() {
  if (!database_.in_transaction()) database_("BEGIN IMMEDIATE").run();
  if (in_part_ && !has_savepoint_) {
    database_("SAVEPOINT part").run();
    has_savepoint_ = true;
  }
}

Statement& Writer::operator()(const char* sql) {
  begin();
  return database_(sql);
}

void Writer::begin_part() {
  flush();
  new_streams_.clear();
  in_part_ = true;
}

void Writer::keep_part() {
  flush();
  in_part_ = false;
  if (std::exchange(has_savepoint_, false)) database_("RELEASE part").run();
}

// The news stays. Its streams are looked up only when it is told, and news of nothing does no harm.
void Writer::undo_part() {
  forget();
  in_part_ = false;
  if (!std::exchange(has_savepoint_, false)) return;
  database_("ROLLBACK TO part").run();
  database_("RELEASE part").run();
}

void Writer::commit() {
  flush();
  new_streams_.clear();
  if (database_.in_transaction()) {
    database_("COMMIT").run();
    ++writes_;
  }
  ++commits_;
}

void Writer::roll_back() noexcept {
  database_.roll_back();
  in_part_ = has_savepoint_ = false;
  forget();
  told_.clear();
}

void Writer::set_grouping(std::int64_t number) {
  grouping_ = number;
  streams_.clear();
}

// A stream holds the jobs of one user with one need, whatever the policy goes by.
StreamId Writer::stream_for(const std::string& user, const std::optional<Placed>& placed) {
  std::vector<std::string> keys = placed ? placed->keys : std::vector<std::string>{};
  const std::int64_t grouping = placed ? grouping_ : 0;
  keys.insert(keys.end(), {user, placed ? to_string(placed->need) : "", std::to_string(grouping)});
  std::string joined;
  for (const std::string& key : keys) joined.append(key).push_back('\0');
  if (const auto known = streams_.find(joined); known != streams_.end()) return known->second;

  const std::string text = encode_keys(keys);
  std::optional<std::int64_t> id = database_("SELECT id FROM stream WHERE keys = ?").with(text).number();
  if (!id) {
    (*this)("INSERT INTO stream (keys, user, grouping, need) VALUES (?, ?, ?, ?)")
        .run(text, user, grouping, encode_resources(placed ? placed->need : Resources{}));
    id = database_.last_id();
  }
  new_streams_.push_back(user);
  if (streams_.size() == most_remembered) streams_.clear();
  return streams_[joined] = StreamId{*id};
}

void Writer::joined(StreamId stream, feeder::Place place) {
  feeder::News& news = told_[stream];
  news.first = std::min(news.first.value_or(place), place);
  ++news.count;
}

std::vector<feeder::News> Writer::take_news() {
  std::vector<feeder::News> all;
  for (auto& entry : std::exchange(told_, {})) {
    feeder::News& news = entry.second;
    news.stream = entry.first;
    database_("SELECT keys, need FROM stream WHERE id = ? AND grouping = ?")
        .with(news.stream, grouping_)
        .first([&](const Statement& row) {
          news.keys = decode_keys(row.text(0));
          news.need = need_from(row.text(1));
          all.push_back(std::move(news));
        });
  }
  return all;
}

std::shared_ptr<const Resources> Writer::need_from(std::string_view json) {
  if (const auto known = needs_.find(json); known != needs_.end()) return known->second;
  if (needs_.size() == most_remembered) needs_.clear();
  return needs_[std::string{json}] = std::make_shared<const Resources>(decode_resources(json));
}

void Writer::flush() {
  for (const auto& [user, add] : std::exchange(tallies_, {})) {
    (*this)(R"sql(
      INSERT INTO tally VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE
      SET staged = staged + ?2, unfinished = unfinished + ?3, done = done + ?4, failed = failed + ?5,
          cancelled = cancelled + ?6, ran = ran + ?7, service_us = service_us + ?8)sql")
        .run(user, add.staged, add.unfinished, add.done, add.failed, add.cancelled, add.ran, add.service);
  }
}

void Writer::forget() {
  tallies_.clear();
  streams_.clear();
  new_streams_.clear();
}

}  // namespace fairfeed::store
