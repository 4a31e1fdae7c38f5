// An in-memory index of all unsent jobs, sorted within each stream, at about 70 bytes a job. BOINC's database
// has no index by submitter, or by the other labels that a policy reads.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "boinc/feed/router.h"
#include "feeder/source.h"

namespace fairfeed::boinc {

inline Id id_of(job::JobId job) { return static_cast<Id>(job); }

/// A Source that never touches the database. The launches that it returns carry only job ids and attempts.
class Catalog : public feeder::Source {
 public:
  explicit Catalog(Router& router) : router_(router) {}

  /// Adds, moves or removes a job to match its row in the database. Returns true if the catalog changed.
  bool update(const Job& job);

  /// Returns whether the job must be looked up, because it is unknown, has a new priority, or is targeted.
  [[nodiscard]] bool doubts(const IndexEntry& entry) const;

  /// Returns the job's row, or nothing unless the job is unsent and eligible to be fed.
  [[nodiscard]] std::optional<feeder::Row> find(Id job) const;

  /// Returns a claimed job to its stream, if it is still eligible to be fed.
  void check_in(Id job);

  /// Returns the first `count` waiting jobs of a stream, even if the stream is hidden.
  [[nodiscard]] std::vector<feeder::Place> head_of(feeder::StreamId stream, std::size_t count) const;

  /// Hides or reveals a stream. `page` returns no jobs for a hidden stream.
  void set_hidden(feeder::StreamId stream, bool hidden);

  /// Returns the stream's route, or null if the stream has no waiting or claimed job left.
  [[nodiscard]] std::shared_ptr<const Route> route_of(feeder::StreamId stream) const;

  /// Returns the streams that were created since the last call.
  std::vector<feeder::StreamId> take_opened() { return std::exchange(opened_, {}); }

  /// Returns the changes that the next call of `news` will report, without clearing them.
  [[nodiscard]] const std::map<feeder::StreamId, feeder::News>& untold() const { return news_; }

  /// Returns the number of jobs at each priority.
  [[nodiscard]] const std::map<std::int32_t, std::size_t>& levels() const { return levels_; }
  [[nodiscard]] const Apps& apps() const { return router_.apps(); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  std::vector<feeder::News> survey() override;
  std::vector<feeder::News> news() override;
  std::vector<feeder::Row> page(feeder::StreamId stream, feeder::Place from, std::size_t limit) override;
  std::vector<core::Standing> standings() override;
  std::vector<job::Launch> commit(const feeder::Changes& changes) override;

 private:
  struct Entry {
    std::int32_t priority = 0;
    std::uint32_t stream = 0;  // 0 if the job is not eligible to be fed
    std::int64_t sort = 0;
    core::Cost cost;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  struct Stream {
    std::vector<std::string> keys;
    std::shared_ptr<const Route> route;
    absl::btree_set<feeder::Place> line;
    std::size_t jobs = 0;  // counts both waiting and claimed jobs
    bool hidden = false;
  };

  Entry entry_for(const Job& job);
  std::uint32_t stream_for(const std::vector<std::string>& keys);
  void drop(Id job, const Entry& entry);
  bool erase(Id job);
  void join_line(Id job, const Entry& entry);
  feeder::News& news_of(std::uint32_t stream);
  [[nodiscard]] feeder::Place place_of(Id job, const Entry& entry) const;
  [[nodiscard]] const Stream* find_stream(feeder::StreamId stream) const;

  Router& router_;
  absl::btree_map<Id, Entry> entries_;
  std::map<std::uint32_t, Stream> streams_;
  std::map<std::vector<std::string>, std::uint32_t> by_keys_;
  std::uint32_t last_stream_ = 0;
  std::map<std::int32_t, std::size_t> levels_;
  absl::btree_set<Id> out_;
  absl::btree_set<Id> targeted_;
  std::map<feeder::StreamId, feeder::News> news_;
  std::vector<feeder::StreamId> opened_;
};

}  // namespace fairfeed::boinc
