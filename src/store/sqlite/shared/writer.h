// The one transaction that a shared queue has open, which many requests and a turn of the feeder share.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "feeder/source.h"
#include "store/sqlite/database.h"
#include "store/sqlite/shared/record.h"

namespace fairfeed::store {

struct Tally {
  std::int64_t staged = 0;
  std::int64_t unfinished = 0;
  std::int64_t done = 0;
  std::int64_t failed = 0;
  std::int64_t cancelled = 0;
  std::int64_t ran = 0;
  core::Duration service{};
};

/// Only one process writes a shared queue at a time, so the feeder's news need not pass through the disk.
class Writer {
 public:
  /// Adds the indexes and the tallies that `run` does without, if they are missing.
  explicit Writer(Database& database);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { database_.roll_back(); }

  [[nodiscard]] Database& database() const { return database_; }

  void begin();

  /// A statement, with the transaction open.
  Statement& operator()(const char* sql);

  /// What is written between `begin_part` and `keep_part` can be undone by itself.
  void begin_part();
  void keep_part();
  void undo_part();

  void commit();
  void roll_back() noexcept;

  /// How many commits have been made, whether or not they wrote anything; and how many that did.
  [[nodiscard]] std::uint64_t commits() const { return commits_; }
  [[nodiscard]] std::uint64_t writes() const { return writes_; }

  /// To add to.
  Tally& tally_of(const std::string& user) { return tallies_[user]; }

  /// Streams of another grouping are not fed.
  void set_grouping(std::int64_t number);
  [[nodiscard]] std::int64_t grouping() const { return grouping_; }

  /// Made if it is absent. With no placing, it is the user's stream of jobs that have no place.
  StreamId stream_for(const std::string& user, const std::optional<Placed>& placed);
  void forget_streams() { streams_.clear(); }

  /// The users for whom a stream was made, or was used for the first time in a while.
  [[nodiscard]] const std::vector<std::string>& users_with_new_streams() const { return new_streams_; }

  void joined(StreamId stream, feeder::Place place);
  void changed(StreamId stream) { told_[stream].stale = true; }
  [[nodiscard]] bool has_news() const { return !told_.empty(); }
  std::vector<feeder::News> take_news();

  /// Shares one copy of each need among the streams.
  std::shared_ptr<const Resources> need_from(std::string_view json);

 private:
  void flush();
  void forget();

  Database& database_;
  bool in_part_ = false;
  bool has_savepoint_ = false;
  std::uint64_t commits_ = 0;
  std::uint64_t writes_ = 0;
  std::int64_t grouping_ = -1;
  std::map<std::string, Tally> tallies_;
  std::unordered_map<std::string, StreamId> streams_;
  std::vector<std::string> new_streams_;
  std::map<StreamId, feeder::News> told_;
  std::map<std::string, std::shared_ptr<const Resources>, std::less<>> needs_;
};

}  // namespace fairfeed::store
