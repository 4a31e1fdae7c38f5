// An in-memory index of all unsent jobs, sorted within each stream, at about 70 bytes a job. BOINC's database
// has no index by submitter, or by the other labels that a policy reads.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <array>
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

/// A stream has the jobs of one leaf of the policy and one group. It gets a new id when it changes class.
inline ClassId class_of(feeder::StreamId stream) { return static_cast<ClassId>(stream) >> 32U; }

struct StreamInfo {
  feeder::StreamId id{};
  const std::shared_ptr<const Route>& route;
  const std::shared_ptr<Group>& group;
  std::size_t waiting = 0;  ///< zero while its user is paused
  std::size_t jobs = 0;     ///< counts both waiting and claimed jobs
};

/// A targeted job that a scheduler has sent, without its passing through the array.
struct SentDirectly {
  Id user = 0;
  std::vector<std::string> keys;
  core::Cost cost;
};

/// A Source that never touches the database. The launches that it returns carry only job ids and attempts.
class Catalog : public feeder::Source {
 public:
  Catalog(Router& router, Groups& groups) : router_(router), groups_(groups) {}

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

  /// Hides the streams of these users, and reveals those of any others who were paused.
  void set_paused(std::set<Id> users);
  [[nodiscard]] const std::set<Id>& paused() const { return paused_; }

  /// Moves the streams whose groups have changed class.
  void follow_groups();

  /// Returns nothing if the stream has no waiting or claimed job left.
  [[nodiscard]] std::optional<StreamInfo> about(feeder::StreamId stream) const;

  template <class Visit>
  void for_each_stream(const Visit& visit) const {
    for (const auto& [number, stream] : streams_) visit(info_of(number, stream));
  }

  /// These count the jobs that are waiting in a class, and each user's jobs that are not to be fed.
  [[nodiscard]] std::size_t waiting_in(ClassId id) const { return waiting_.at(id); }
  [[nodiscard]] const std::map<Id, std::size_t>& unfed() const { return unfed_; }

  /// Returns a number that grows whenever a stream is made or moved.
  [[nodiscard]] std::uint64_t streams_made() const { return streams_made_; }

  /// These return the routes of the leaves that got their first job, and the jobs that were sent directly,
  /// since the last call.
  std::vector<std::shared_ptr<const Route>> take_opened() { return std::exchange(opened_, {}); }
  std::vector<SentDirectly> take_sent_directly() { return std::exchange(sent_directly_, {}); }

  /// Returns up to `count` of the unsent targeted jobs whose ids are above `after`.
  [[nodiscard]] std::vector<Id> targeted_after(Id after, std::size_t count) const;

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
    std::int64_t sort = 0;     // its user instead, in that case
    core::Cost cost;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  struct Leaf {
    std::shared_ptr<const Route> route;
    std::map<const Group*, std::uint32_t> streams;
  };
  using Leaves = std::map<std::vector<std::string>, Leaf>;

  struct Stream {
    Leaves::iterator leaf;
    std::shared_ptr<Group> group;
    ClassId host_class = 0;
    bool is_paused = false;
    absl::btree_set<feeder::Place> line;
    std::size_t jobs = 0;
    bool hidden = false;
  };

  static feeder::StreamId id_for(std::uint32_t number, const Stream& stream);
  static StreamInfo info_of(std::uint32_t number, const Stream& stream);
  static std::vector<std::string> keys_of(const Stream& stream);
  void note_sent_directly(Job job);
  void reopen(std::uint32_t number, ClassId host_class, bool is_paused);
  bool leave_line(Stream& stream, const feeder::Place& place);
  Entry entry_for(const Job& job);
  std::uint32_t stream_for(const std::vector<std::string>& keys, const std::shared_ptr<Group>& group);
  void drop(Id job, const Entry& entry);
  bool erase(Id job);
  void join_line(Id job, const Entry& entry);
  feeder::News& news_of(std::uint32_t number);
  [[nodiscard]] feeder::Place place_of(Id job, const Entry& entry) const;
  [[nodiscard]] const Stream* find_stream(feeder::StreamId stream) const;

  Router& router_;
  Groups& groups_;
  absl::btree_map<Id, Entry> entries_;
  std::map<std::uint32_t, Stream> streams_;
  Leaves leaves_;
  std::uint32_t last_stream_ = 0;
  std::uint64_t streams_made_ = 0;
  std::array<std::size_t, most_classes> waiting_{};
  std::map<Id, std::size_t> unfed_;
  std::set<Id> paused_;
  std::map<std::int32_t, std::size_t> levels_;
  absl::btree_set<Id> out_;
  absl::btree_set<Id> targeted_;
  std::map<feeder::StreamId, feeder::News> news_;
  std::vector<std::shared_ptr<const Route>> opened_;
  std::vector<SentDirectly> sent_directly_;
};

}  // namespace fairfeed::boinc
