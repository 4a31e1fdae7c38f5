#include "store/shared/writer.h"

#include <algorithm>

#include "store/ids.h"
#include "store/run/run_journal.h"
#include "store/sqlite/queue.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t most_remembered = 10'000;

}  // namespace

Writer::Writer(Database& database) : database_(database), tallies_(std::make_unique<Tallies>(database)) {
  const bool is_sqlite = database.brand() == Brand::sqlite;

  // Most commits are small, and a sync is quicker once the log is being overwritten and has stopped growing.
  // What is temporary is the journals of savepoints.
  if (is_sqlite) database.execute("PRAGMA wal_autocheckpoint = 1000; PRAGMA temp_store = MEMORY");
  if (database("SELECT 1 FROM setting WHERE name = 'tallied'").with().number()) return;
  fold_run_journal(database);
  Transaction transaction{database};
  if (is_sqlite) sqlite::add_shared_indexes(database);
  pass_stored_ids(database);
  tallies_->rebuild();
  database("INSERT INTO setting VALUES ('tallied', '')").run();
  transaction.commit();
}

Database& Writer::begin() {
  if (!database_.in_transaction()) database_.begin_writing();
  if (in_part_ && !part_has_written_) {
    database_.begin_part();
    part_has_written_ = true;
  }
  return database_;
}

void Writer::begin_part() {
  tallies_->keep();
  claims_.keep();
  in_part_ = true;
}

void Writer::keep_part() {
  tallies_->keep();
  claims_.keep();
  in_part_ = false;
  if (std::exchange(part_has_written_, false)) database_.keep_part();
}

// The news stays. Its streams are looked up only when it is told, and news of nothing does no harm.
void Writer::undo_part() {
  tallies_->undo();
  claims_.undo();
  in_part_ = false;
  if (!std::exchange(part_has_written_, false)) return;
  streams_.clear();
  database_.undo_part();
}

void Writer::commit() {
  if (database_.in_transaction()) {
    tallies_->save();
    claims_.save();
    database_.commit();
    ++writes_;
  }
  ++commits_;
}

void Writer::roll_back() noexcept {
  database_.roll_back();
  in_part_ = part_has_written_ = false;
  tallies_->forget();
  claims_.forget();
  streams_.clear();
  told_.clear();
}

void Writer::set_grouping(std::int64_t number) {
  grouping_ = number;
  streams_.clear();
}

// A stream holds the jobs of one user with one need, whatever the policy goes by.
void Writer::assign(std::span<JobRecord> jobs, std::span<const std::optional<Placed>> placings) {
  begin();
  if (streams_.size() > most_remembered) streams_.clear();
  std::vector<const StreamId*> ids;
  std::vector<Wanted> unknown;
  const Placed nowhere;
  for (JobRecord& job : jobs) {
    const std::optional<Placed>& placing = placings[ids.size()];
    const Placed& placed = placing ? *placing : nowhere;
    const std::int64_t grouping = placing ? grouping_ : 0;
    std::vector<std::string> keys = placed.keys;
    keys.insert(keys.end(), {job.user, placing ? to_string(placed.need) : "", std::to_string(grouping)});
    std::string name;
    for (const std::string& key : keys) name.append(key).push_back('\0');
    const auto [known, fresh] = streams_.try_emplace(std::move(name));
    if (fresh)
      unknown.push_back(
          {&known->second, encode_keys(keys), job.user, grouping, encode_resources(placed.need)});
    ids.push_back(&known->second);
    job.sort = placed.sort;
    job.cost = placed.cost;
    job.estimate = placed.estimate;
  }
  find_or_make(unknown);
  for (std::size_t index = 0; index < jobs.size(); ++index) jobs[index].stream = *ids[index];
}

void Writer::find_or_make(std::span<const Wanted> wanted) {
  database_("SELECT id FROM stream WHERE keys = ?")
      .each_of(
          wanted.size(), [&](std::size_t index) { return std::tie(wanted[index].keys); },
          [&](std::size_t index, const Statement& row) { *wanted[index].id = row.as<StreamId>(0); });
  std::optional<std::int64_t> last;
  for (const Wanted& stream : wanted) {
    if (*stream.id != StreamId{}) continue;
    if (!last) last = database_("SELECT max(id) FROM stream").with().number().value_or(0);
    *stream.id = StreamId{++*last};
    database_("INSERT INTO stream VALUES (?, ?, ?, ?, ?)")
        .post(*last, stream.keys, stream.user, stream.grouping, stream.need);
  }
}

void Writer::delete_empty_streams(StreamId after, StreamId last) {
  begin()(R"sql(
    DELETE FROM stream WHERE id > ? AND id <= ? AND (SELECT 1 FROM waiting WHERE stream = id LIMIT 1) IS NULL
      AND (SELECT 1 FROM held WHERE stream = id ORDER BY stream LIMIT 1) IS NULL RETURNING id)sql")
      .with(after, last)
      .each([&](const Statement& row) { deleted_streams_.push_back(row.as<StreamId>(0)); });
  streams_.clear();
}

void Writer::joined(StreamId stream, feeder::Place place) {
  feeder::News& news = told_[stream];
  news.first = std::min(news.first.value_or(place), place);
  ++news.count;
}

std::vector<feeder::News> Writer::take_news() {
  std::map<StreamId, feeder::News> told = std::exchange(told_, {});
  std::vector<StreamId> streams;
  streams.reserve(told.size());
  for (const auto& [stream, news] : told) streams.push_back(stream);
  std::vector<feeder::News> all;
  database_("SELECT keys, need, grouping FROM stream WHERE id = ?")
      .each_of(streams, [&](std::size_t index, const Statement& row) {
        if (row.is_null(2) || row.integer(2) != grouping_) return;
        feeder::News& news = all.emplace_back(std::move(told.at(streams[index])));
        news.stream = streams[index];
        news.keys = decode_keys(row.text(0));
        news.need = need_from(row.text(1));
      });
  return all;
}

std::shared_ptr<const Resources> Writer::need_from(std::string_view json) {
  if (const auto known = needs_.find(json); known != needs_.end()) return known->second;
  if (needs_.size() == most_remembered) needs_.clear();
  return needs_[std::string{json}] = std::make_shared<const Resources>(decode_resources(json));
}

}  // namespace fairfeed::store
