// Every unsent job, in its stream's line. BOINC has no index by submitter, or by whatever else a policy
// reads, so this is that index: about 70 bytes a job, in memory.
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

/// As a Source it touches no database, and hands over jobs that are only their ids.
class Catalog : public feeder::Source {
 public:
  explicit Catalog(Router& router) : router_(router) {}

  /// Takes in what the database says of a job. True if that is news.
  bool update(const Job& job);

  /// Whether the job should be looked up.
  [[nodiscard]] bool doubts(const IndexEntry& entry) const;

  /// Empty unless it is unsent, and to be fed.
  [[nodiscard]] std::optional<feeder::Row> find(Id job) const;

  /// Puts a job that was claimed back in its line, if it is still to be fed.
  void check_in(Id job);

  /// The first jobs of a stream's line, even if it is hidden.
  [[nodiscard]] std::vector<feeder::Place> head_of(feeder::StreamId stream, std::size_t count) const;

  /// A hidden stream's pages are empty.
  void set_hidden(feeder::StreamId stream, bool hidden);

  /// Null once the stream has no job left, in its line or out.
  [[nodiscard]] std::shared_ptr<const Route> route_of(feeder::StreamId stream) const;

  /// The streams made since the last call.
  std::vector<feeder::StreamId> take_opened() { return std::exchange(opened_, {}); }

  /// What `news` will tell.
  [[nodiscard]] const std::map<feeder::StreamId, feeder::News>& untold() const { return news_; }

  /// How many jobs have each priority.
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
    std::uint32_t stream = 0;  // 0 if it is not to be fed
    std::int64_t sort = 0;
    core::Cost cost;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  struct Stream {
    std::vector<std::string> keys;
    std::shared_ptr<const Route> route;
    absl::btree_set<feeder::Place> line;
    std::size_t jobs = 0;  // in its line or out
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
