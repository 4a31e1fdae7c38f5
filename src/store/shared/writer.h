// The one transaction that a shared queue has open, which many requests and a turn of the feeder share.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "feeder/source.h"
#include "store/database.h"
#include "store/shared/lookup.h"
#include "store/shared/tallies.h"

namespace fairfeed::store {

/// Only one process changes a shared queue's lines at a time, so the feeder's news need not pass through the
/// disk.
class Writer {
 public:
  /// Adds the indexes and the tallies that `run` does without, if they are missing.
  explicit Writer(Database& database);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { database_.roll_back(); }

  [[nodiscard]] Database& database() const { return database_; }

  /// The database, with the transaction open.
  Database& begin();
  Statement& operator()(const char* sql) { return begin()(sql); }

  /// What is written between `begin_part` and `keep_part` can be undone by itself.
  void begin_part();
  void keep_part();
  void undo_part();

  void commit();
  void roll_back() noexcept;

  /// How many commits have been made, whether or not they wrote anything; and how many that did.
  [[nodiscard]] std::uint64_t commits() const { return commits_; }
  [[nodiscard]] std::uint64_t writes() const { return writes_; }

  [[nodiscard]] Tallies& tallies() const { return *tallies_; }
  [[nodiscard]] Claims& claims() { return claims_; }
  [[nodiscard]] Lookup lookup() { return {database_, claims_}; }

  /// Streams of another grouping are not fed.
  void set_grouping(std::int64_t number);
  [[nodiscard]] std::int64_t grouping() const { return grouping_; }

  /// Gives each job the placing at its index, and the stream for that, which is made if it is absent. With no
  /// placing, that is its user's stream of jobs that have no place.
  void assign(std::span<JobRecord> jobs, std::span<const std::optional<Placed>> placings);

  /// Those with ids over `after`, up to `last`. Whoever keeps anything for a stream learns of them from
  /// `take_deleted_streams`, even if the deletion is undone.
  void delete_empty_streams(StreamId after, StreamId last);
  std::vector<StreamId> take_deleted_streams() { return std::exchange(deleted_streams_, {}); }

  void joined(StreamId stream, feeder::Place place);
  void changed(StreamId stream) { told_[stream].stale = true; }
  [[nodiscard]] bool has_news() const { return !told_.empty(); }
  std::vector<feeder::News> take_news();

  /// Shares one copy of each need among the streams.
  std::shared_ptr<const Resources> need_from(std::string_view json);

 private:
  struct Wanted {
    StreamId* id = nullptr;
    std::string keys;
    std::string user;
    std::int64_t grouping = 0;
    std::string need;
  };

  void find_or_make(std::span<const Wanted> wanted);

  Database& database_;
  std::unique_ptr<Tallies> tallies_;
  Claims claims_{database_};
  bool in_part_ = false;
  bool part_has_written_ = false;
  std::uint64_t commits_ = 0;
  std::uint64_t writes_ = 0;
  std::int64_t grouping_ = -1;
  std::unordered_map<std::string, StreamId> streams_;
  std::vector<StreamId> deleted_streams_;
  std::map<StreamId, feeder::News> told_;
  std::map<std::string, std::shared_ptr<const Resources>, std::less<>> needs_;
};

}  // namespace fairfeed::store
